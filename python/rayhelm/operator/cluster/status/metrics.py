"""The metrics of RayClusters. The gauges are read from the statuses at scrape time."""

from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rayhelm.api.bill import Rate
from rayhelm.api.status import ClusterStatus
from rayhelm.manifests import Owner
from rayhelm.operator.cluster.health import Failure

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
_statuses: dict[tuple[str, str], ClusterStatus] = {}


class _StatusCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        pods = GaugeMetricFamily(
            "rayhelm_pods", "Worker pods.", labels=(*_CLUSTER, "pod_type", "state")
        )
        waiting = GaugeMetricFamily(
            "rayhelm_waiting_demand",
            "Tasks, actors and placement groups that wait.",
            labels=(*_CLUSTER, "reason"),
        )
        cost = GaugeMetricFamily("rayhelm_cost", "Cost of all workers.", labels=_CLUSTER)
        ready = GaugeMetricFamily(
            "rayhelm_cluster_ready",
            "1 when Ray can be reached, sleeps or is suspended.",
            labels=_CLUSTER,
        )
        failing = GaugeMetricFamily(
            "rayhelm_min_workers_failing",
            "1 while failing pods keep a type below its minimum.",
            labels=_CLUSTER,
        )
        restarts = CounterMetricFamily(
            "rayhelm_head_restarts", "Heads replaced after a fault.", labels=_CLUSTER
        )
        for cluster, status in _statuses.copy().items():
            for each in status.pod_types:
                for state in ("ready", "starting", "draining"):
                    pods.add_metric((*cluster, each.name, state), getattr(each, state))
            for reason in ("Starting", "Queued", "Held", "Infeasible"):
                count = sum(row.count for row in status.waiting if row.reason == reason)
                waiting.add_metric((*cluster, reason), count)
            cost.add_metric(cluster, status.cost)
            found = status.condition("Ready")
            ready.add_metric(cluster, found is not None and found.status == "True")
            failing.add_metric(cluster, status.failing_minimum is not None)
            restarts.add_metric(cluster, status.autoscaler_retries)
        yield from (pods, waiting, cost, ready, failing, restarts)


REGISTRY.register(_StatusCollector())


def publish(owner: Owner, status: ClusterStatus) -> None:
    _statuses[owner.namespace, owner.name] = status


def forget(owner: Owner) -> None:
    _statuses.pop((owner.namespace, owner.name), None)
    for metric in (LAUNCHES, FAILURES, JOIN_SECONDS, SPEND, IDLE_SPEND):
        metric.remove_by_labels({"namespace": owner.namespace, "cluster": owner.name})


def count_launches(owner: Owner, type_name: str, count: int) -> None:
    LAUNCHES.labels(owner.namespace, owner.name, type_name).inc(count)


def count_failure(owner: Owner, failure: Failure) -> None:
    FAILURES.labels(owner.namespace, owner.name, failure.type_name, failure.fault.reason).inc()


def count_spend(owner: Owner, rates: list[Rate], seconds: float) -> None:
    for rate in rates:
        of_one = rate.price * max(seconds, 0) / 3600
        SPEND.labels(owner.namespace, owner.name, rate.pod_type).inc(of_one * rate.pods)
        IDLE_SPEND.labels(owner.namespace, owner.name, rate.pod_type).inc(of_one * rate.idle)


def observe_join(owner: Owner, type_name: str, seconds: float) -> None:
    JOIN_SECONDS.labels(owner.namespace, owner.name, type_name).observe(seconds)
