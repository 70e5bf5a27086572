"""What runs on a cluster, by its own head's word. Asking wakes no cluster."""

from contextlib import suppress

from rayhelm.api import labels
from rayhelm.api.service_status import ServiceStatus
from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube import PODS, RAYCLUSTERS, Json
from rayhelm.errors import RayhelmError
from rayhelm.sdk.head import Head
from rayhelm.sdk.reach import reach
from rayhelm.sdk.target import Target, status_of

# How the phrases begin that a caller tells apart.
JOB, ACTOR, UNKNOWN = "the job ", "the actor ", "whatever runs there. "


def work_of(target: Target, cluster: Json) -> list[str]:
    """What a suspension would end. Work that cannot be ruled out counts."""
    status = status_of(cluster)
    if isinstance(status, ServiceStatus) and (serve := status.serve).proxies:
        return [f"the application {each.name}" for each in serve.applications] or ["its requests"]
    # A service may have several clusters, and jobs on each. One may just have been deleted.
    members = status.serve.clusters if isinstance(status, ServiceStatus) else []
    parts = [x.name for x in members if target.kube.get(RAYCLUSTERS, target.namespace, x.name)]
    return [each for x in parts or [cluster["metadata"]["name"]] for each in _work_on(target, x)]


def work_in(dashboard: Dashboard) -> list[str]:
    return [
        *(JOB + job.id for job in dashboard.jobs() if not job.is_over),
        *(f"the driver or client {job_id}" for job_id in dashboard.drivers()),
        *(ACTOR + name for name in dashboard.actors()),
    ]


def _work_on(target: Target, cluster: str) -> list[str]:
    head = Head(target, cluster, 0, brings_work=False)
    try:
        with reach(head, head.tell) as dashboard:
            return work_in(dashboard)
    except RayhelmError as error:
        with suppress(RayhelmError):
            if _is_empty(target, head):
                return []
        return [f"{UNKNOWN}The head of {cluster} cannot be asked. {error}"]


def _is_empty(target: Target, head: Head) -> bool:
    status = head.status()
    if status.phase in ("Sleeping", "Suspended") and not status.head.pod:
        return True
    selector = f"{labels.CLUSTER}={head.cluster},{labels.ROLE} in ({labels.HEAD},{labels.WORKER})"
    return not any(map(_may_run, target.kube.list(PODS, target.namespace, selector)))


def _may_run(pod: Json) -> bool:
    """A pod whose node is silent may too."""
    return pod.get("status", {}).get("phase") not in ("Pending", "Succeeded", "Failed")
