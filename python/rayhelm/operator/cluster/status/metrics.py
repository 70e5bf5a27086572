"""The metrics of RayClusters. The gauges are read from the statuses at scrape time."""

from prometheus_client import Counter, Histogram

from rayhelm.api.bill import Rate
from rayhelm.api.status import ClusterStatus
from rayhelm.manifests import Owner
from rayhelm.operator.shared.status_metrics import Samples, StatusMetrics

_CLUSTER = ("namespace", "cluster")
LAUNCHES = Counter("rayhelm_launches", "Pods created.", (*_CLUSTER, "pod_type"))
FAILURES = Counter(
    "rayhelm_failures", "Pods that failed or were refused.", (*_CLUSTER, "pod_type", "reason")
)
JOIN_SECONDS = Histogram(
    "rayhelm_join_seconds",
    "Time from a worker's creation until it joined Ray.",
    (*_CLUSTER, "pod_type"),
    buckets=(2, 5, 10, 20, 40, 80, 160, 320, 640, 1280),
)
SPEND = Counter("rayhelm_spend", "Price times hours on a node.", (*_CLUSTER, "pod_type"))
IDLE_SPEND = Counter("rayhelm_idle_spend", "The part that ran no work.", (*_CLUSTER, "pod_type"))
_OF_THE_STATUS = {
    "pods": ("Worker pods.", (*_CLUSTER, "pod_type", "state")),
    "waiting_demand": ("Tasks, actors and placement groups that wait.", (*_CLUSTER, "reason")),
    "cost": ("Cost of all workers.", _CLUSTER),
    "cluster_ready": ("1 when Ray can be reached, sleeps or is suspended.", _CLUSTER),
    "min_workers_failing": ("1 while failing pods keep a type below its minimum.", _CLUSTER),
    "head_restarts_total": ("Heads replaced after a fault.", _CLUSTER),
}


def _samples(status: ClusterStatus) -> Samples:
    for each in status.pod_types:
        for state in ("ready", "starting", "draining"):
            yield "pods", (each.name, state), getattr(each, state)
    for reason in ("Starting", "Queued", "Held", "Infeasible"):
        count = sum(each.count for each in status.waiting if each.reason == reason)
        yield "waiting_demand", (reason,), count
    ready = status.condition("Ready")
    yield "cost", (), status.cost
    yield "cluster_ready", (), ready is not None and ready.status == "True"
    yield "min_workers_failing", (), status.failing_minimum is not None
    yield "head_restarts_total", (), status.autoscaler_retries


STATUSES = StatusMetrics(_OF_THE_STATUS, _samples).statuses


def forget(owner: Owner) -> None:
    for metric in (LAUNCHES, FAILURES, JOIN_SECONDS, SPEND, IDLE_SPEND):
        metric.remove_by_labels({"namespace": owner.namespace, "cluster": owner.name})


def count_spend(owner: Owner, rates: list[Rate], seconds: float) -> None:
    for rate in rates:
        of_one = rate.price * max(seconds, 0) / 3600
        SPEND.labels(*owner.place, rate.pod_type).inc(of_one * rate.pods)
        IDLE_SPEND.labels(*owner.place, rate.pod_type).inc(of_one * rate.idle)
