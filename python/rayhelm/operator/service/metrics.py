"""The metrics of RayServices, read from the statuses at scrape time."""

from collections.abc import Iterator

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rayhelm.api.service_status import ServiceStatus
from rayhelm.manifests import Owner

_SERVICE = ("namespace", "service")
_DEPLOYMENT = (*_SERVICE, "application", "deployment")
_GAUGES = {
    "service_ready": ("1 while requests are answered, or it is suspended.", _SERVICE),
    "service_stalled": ("1 when a rollout has failed or cannot go on.", _SERVICE),
    "service_rolling_out": ("1 while a rollout goes on.", _SERVICE),
    "service_proxies": ("Pods that stand ready in the Serve Service.", _SERVICE),
    "service_headless_clusters": ("Clusters that serve without a head.", _SERVICE),
    "application_healthy": ("0 when Serve calls it failed or unhealthy.", _DEPLOYMENT[:3]),
    "replicas": ("Replicas that take requests.", _DEPLOYMENT),
    "target_replicas": ("Replicas that Serve wants.", _DEPLOYMENT),
}
_CONDITIONS = {"ready": "Ready", "stalled": "Stalled", "rolling_out": "Reconciling"}
_statuses: dict[tuple[str, str], ServiceStatus] = {}


class _StatusCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"rayhelm_{name}", text, labels=names)
            for name, (text, names) in _GAUGES.items()
        }
        for service, status in _statuses.copy().items():
            for name, more, value in _samples(status):
                gauges[name].add_metric((*service, *more), value)
        yield from gauges.values()


def _samples(status: ServiceStatus) -> Iterator[tuple[str, tuple[str, ...], int]]:
    holding = {each.type for each in status.conditions if each.status == "True"}
    for name, kind in _CONDITIONS.items():
        yield f"service_{name}", (), kind in holding
    serve = status.serve
    yield "service_proxies", (), serve.proxies
    yield "service_headless_clusters", (), sum(x.state == "Headless" for x in serve.clusters)
    for app in serve.applications:
        yield "application_healthy", (app.name,), app.status not in ("UNHEALTHY", "DEPLOY_FAILED")
        for each in app.deployments:
            yield "replicas", (app.name, each.name), each.replicas
            yield "target_replicas", (app.name, each.name), each.target_replicas


REGISTRY.register(_StatusCollector())


def publish(owner: Owner, status: ServiceStatus) -> None:
    _statuses[owner.namespace, owner.name] = status


def forget(owner: Owner) -> None:
    _statuses.pop((owner.namespace, owner.name), None)
