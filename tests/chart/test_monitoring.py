"""The alerts and the dashboard, held against what the operator really exports."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client import REGISTRY

from rayhelm.api.bill import Rate
from rayhelm.api.run import RunStatus
from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus, PodTypeStatus
from rayhelm.manifests import Owner, ray_pod
from rayhelm.manifests.pod import HeadLink
from rayhelm.operator.cluster.status import metrics
from rayhelm.operator.run import metrics as run_metrics
from rayhelm.operator.runtime import metrics as runtime
from rayhelm.operator.service import metrics as service_metrics
from rayhelm.validation.check import check_cluster
from support.chart import of_kind, render
from support.shell import run

ALL_ON = dict.fromkeys(["operatorMonitor", "rayMonitor", "alerts", "dashboard"], True)
OWNER = Owner("demo", "ml", release="demo")


@pytest.fixture(scope="module")
def objects():
    return render({"monitoring": ALL_ON}, "--namespace=ml")


@pytest.fixture(scope="module")
def rules(objects):
    return of_kind(objects, "PrometheusRule")["demo-ray-alerts"]["spec"]


@pytest.fixture(scope="module")
def dashboard(objects):
    return json.loads(of_kind(objects, "ConfigMap")["demo-ray-dashboard"]["data"]["rayhelm.json"])


@pytest.fixture(scope="module")
def exported():
    """The labels of each series. Prometheus adds the namespace where there is none."""
    metrics.STATUSES[OWNER.place] = ClusterStatus(pod_types=[PodTypeStatus(name="worker")])
    metrics.LAUNCHES.labels(*OWNER.place, "worker")
    metrics.count_spend(OWNER, [Rate(pod_type="worker", pods=1, idle=1, price=1)], 1)
    metrics.JOIN_SECONDS.labels(*OWNER.place, "worker")
    metrics.FAILURES.labels(OWNER.namespace, OWNER.name, "worker", "Crashed")
    runtime.API_ERRORS.labels("get", "pods", 500)
    for metric in (runtime.RECONCILES, runtime.RECONCILE_ERRORS, runtime.RECONCILE_SECONDS):
        metric.labels("RayCluster")
    deployment = {"name": "model", "status": "HEALTHY"}
    application = {"name": "greeter", "status": "RUNNING", "deployments": [deployment]}
    service_metrics.STATUSES[OWNER.place] = ServiceStatus(serve={"applications": [application]})
    failed = RunStatus(state="Failed", started="2026-01-01T00:00:00Z")
    run_metrics.count(OWNER.place, RunStatus(), failed, "nightly")
    run_metrics.tell(OWNER.place, SimpleNamespace(runs=[]), 0)
    samples = [sample for family in REGISTRY.collect() for sample in family.samples]
    metrics.forget(OWNER)
    del service_metrics.STATUSES[OWNER.place]
    run_metrics.leave(OWNER.place, 0)
    return {sample.name: {*sample.labels, "namespace"} for sample in samples}


def panel_queries(dashboard):
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def test_every_query_names_a_real_metric_and_its_labels(rules, dashboard, exported):
    variables = [each["query"] for each in dashboard["templating"]["list"][1:]]
    alerts = [rule["expr"] for rule in rules["groups"][0]["rules"]]
    for query in [*panel_queries(dashboard), *variables, *alerts]:
        names = re.findall(r"rayhelm_\w+", query)
        matched = re.findall(r'(\w+)(?:=|=~|!=|!~)"', query)
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        assert {*matched, *grouped} <= exported[names[0]], query
        assert set(names) <= exported.keys(), query


def test_the_dashboard_shows_every_metric(dashboard):
    queries = " ".join(panel_queries(dashboard))
    families = [each.name for each in REGISTRY.collect() if each.name.startswith("rayhelm_")]
    assert families
    assert [name for name in families if name not in queries] == []


def test_the_dashboards_queries_parse(dashboard, tmp_path):
    recorded = [
        {"record": f"panel{n}", "expr": query.replace("$__rate_interval", "5m")}
        for n, query in enumerate(panel_queries(dashboard))
    ]
    file = tmp_path / "rules.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": recorded}]}))
    assert f"{len(recorded)} rules found" in run("promtool", "check", "rules", file).stdout


def test_each_alert_fires_on_its_fault_and_on_nothing_else(rules, tmp_path):
    cases = Path(__file__).with_name("alerts.promtool.yaml").read_text()
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    (tmp_path / "cases.yaml").write_text(cases)

    run("promtool", "check", "rules", "rules.yaml", cwd=tmp_path)
    run("promtool", "test", "rules", "cases.yaml", cwd=tmp_path)
    assert all(rule["alert"] in cases for rule in rules["groups"][0]["rules"])


def test_the_monitors_select_their_pods_and_a_port_that_these_have(objects):
    cluster, _ = check_cluster("demo", {})
    types = [cluster.head, *cluster.workers.values()]
    pods = {
        "demo-ray-nodes": [ray_pod(cluster, each, OWNER, HeadLink("s")) for each in types],
        "demo-ray-operator": [
            of_kind(objects, "Deployment")["demo-ray-operator"]["spec"]["template"]
        ],
    }
    monitors = of_kind(objects, "PodMonitor")
    for name, selected in pods.items():
        spec = monitors[name]["spec"]
        for pod in selected:
            assert spec["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
            ports = [port["name"] for port in pod["spec"]["containers"][0]["ports"]]
            assert spec["podMetricsEndpoints"][0]["port"] in ports
