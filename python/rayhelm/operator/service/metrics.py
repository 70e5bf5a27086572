"""The metrics of RayServices, read from the statuses at scrape time."""

from rayhelm.api.service_status import ServiceStatus
from rayhelm.operator.shared.status_metrics import Samples, StatusMetrics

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


def _samples(status: ServiceStatus) -> Samples:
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


STATUSES = StatusMetrics(_GAUGES, _samples).statuses
