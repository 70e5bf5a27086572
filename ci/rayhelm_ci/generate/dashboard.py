"""The Grafana dashboard of the operator's metrics."""

from rayhelm_ci.generate.shapes import Json

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_CHOSEN = '{namespace=~"$namespace", cluster=~"$cluster"}'
_SERVICES = '{namespace=~"$namespace"}'
_DEPLOYMENT = ["service", "application", "deployment"]
_RECENT = f"{_CHOSEN}[$__rate_interval]"
_JOINS = f"sum by (le, pod_type) (rate(rayhelm_join_seconds_bucket{_RECENT}))"
_WAITS = f"sum by (le, cluster) (rate(rayhelm_run_wait_seconds_bucket{_RECENT}))"
_RECONCILES = "sum by (le, kind) (rate(rayhelm_reconcile_seconds_bucket[$__rate_interval]))"
# Title, unit, the labels that tell its lines apart, and a query that is summed by them.
_SUMS = [
    ("Ready", "none", ["cluster"], f"rayhelm_cluster_ready{_CHOSEN}"),
    ("Workers", "none", ["pod_type", "state"], f"rayhelm_pods{_CHOSEN}"),
    ("Waiting demand", "none", ["reason"], f"rayhelm_waiting_demand{_CHOSEN}"),
    ("Cost of the workers", "none", ["cluster"], f"rayhelm_cost{_CHOSEN}"),
    ("Spend an hour", "none", ["pod_type"], f"3600 * rate(rayhelm_spend_total{_RECENT})"),
    ("Idle spend an hour", "none", ["pod_type"], f"3600 * rate(rayhelm_idle_spend_total{_RECENT})"),
    ("Spend in 24 hours", "none", ["cluster"], f"increase(rayhelm_spend_total{_CHOSEN}[24h])"),
    ("Launches", "none", ["pod_type"], f"increase(rayhelm_launches_total{_RECENT})"),
    ("Failures", "none", ["pod_type", "reason"], f"increase(rayhelm_failures_total{_RECENT})"),
    ("Time to join, 90th percentile", "s", ["pod_type"], f"histogram_quantile(0.9, {_JOINS})"),
    ("Head restarts", "none", ["cluster"], f"increase(rayhelm_head_restarts_total{_RECENT})"),
    ("Queued runs", "none", ["cluster"], f"rayhelm_runs_queued{_CHOSEN}"),
    ("Active runs", "none", ["cluster"], f"rayhelm_runs_active{_CHOSEN}"),
    ("Blocked runs", "none", ["cluster"], f"rayhelm_runs_blocked{_CHOSEN}"),
    ("Longest wait of a run", "s", ["cluster"], f"rayhelm_run_longest_wait_seconds{_CHOSEN}"),
    ("Wait of runs, 90th percentile", "s", ["cluster"], f"histogram_quantile(0.9, {_WAITS})"),
    ("Finished runs", "none", ["state"], f"increase(rayhelm_runs_finished_total{_RECENT})"),
    (
        "Time since a run failed",
        "s",
        ["cluster", "job_name"],
        f"time() - rayhelm_run_last_failure_timestamp_seconds{_CHOSEN}",
    ),
    (
        "API errors of all operators",
        "reqps",
        ["verb", "resource", "status"],
        "rate(rayhelm_api_errors_total[$__rate_interval])",
    ),
    ("Minimum of workers failing", "none", ["cluster"], f"rayhelm_min_workers_failing{_CHOSEN}"),
    ("Operators", "none", ["namespace"], "rayhelm_operator_up"),
    ("Reconciles", "ops", ["kind"], "rate(rayhelm_reconciles_total[$__rate_interval])"),
    (
        "Failed reconciles",
        "ops",
        ["kind"],
        "rate(rayhelm_reconcile_errors_total[$__rate_interval])",
    ),
    (
        "Time to reconcile, 99th percentile",
        "s",
        ["kind"],
        f"histogram_quantile(0.99, {_RECONCILES})",
    ),
    ("Services that answer", "none", ["service"], f"rayhelm_service_ready{_SERVICES}"),
    ("Serve proxies", "none", ["service"], f"rayhelm_service_proxies{_SERVICES}"),
    (
        "Healthy applications",
        "none",
        ["service", "application"],
        f"rayhelm_application_healthy{_SERVICES}",
    ),
    ("Replicas", "none", _DEPLOYMENT, f"rayhelm_replicas{_SERVICES}"),
    ("Replicas wanted", "none", _DEPLOYMENT, f"rayhelm_target_replicas{_SERVICES}"),
    ("Rollouts under way", "none", ["service"], f"rayhelm_service_rolling_out{_SERVICES}"),
    ("Failed rollouts", "none", ["service"], f"rayhelm_service_stalled{_SERVICES}"),
    (
        "Clusters that serve without a head",
        "none",
        ["service"],
        f"rayhelm_service_headless_clusters{_SERVICES}",
    ),
]


def dashboard() -> Json:
    source = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    variables = [
        _variable("namespace", "rayhelm_cluster_ready"),
        _variable("cluster", 'rayhelm_cluster_ready{namespace=~"$namespace"}'),
    ]
    return {
        "title": "Ray clusters (rayhelm)",
        "uid": "rayhelm",
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": [source, *variables]},
        "panels": [_panel(place, *panel) for place, panel in enumerate(_SUMS)],
    }


def _variable(label: str, series: str) -> Json:
    return {
        "name": label,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({series}, {label})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }


def _panel(place: int, title: str, unit: str, labels: list[str], query: str) -> Json:
    row, column = divmod(place, 3)
    target = {
        "refId": "A",
        "expr": f"sum by ({', '.join(labels)}) ({query})",
        "legendFormat": " ".join("{{" + label + "}}" for label in labels),
    }
    return {
        "id": place + 1,
        "type": "timeseries",
        "title": title,
        "datasource": _SOURCE,
        "gridPos": {"x": 8 * column, "y": 8 * row, "w": 8, "h": 8},
        "fieldConfig": {"defaults": {"unit": unit, "min": 0}},
        "targets": [target],
    }
