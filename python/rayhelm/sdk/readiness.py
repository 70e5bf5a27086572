"""Why a cluster's head cannot be used yet, as its status tells."""

from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus


def trouble(status: ClusterStatus) -> str | None:
    """Why Ray cannot be reached, or a service does not run its spec, in the operator's words."""
    for kind, value in (("Stalled", "True"), ("Ready", "False")):
        for condition in status.conditions:
            if (condition.type, condition.status) == (kind, value):
                return condition.message or condition.reason
    return None


def waker_of(status: ClusterStatus) -> str | None:
    """The pod behind the head's Service: during a sleep, and for a moment before one."""
    return status.sleep.waker if status.sleep else None


def why_no_head(status: ClusterStatus) -> str:
    """A service may be Ready without one, while its workers answer."""
    why = trouble(status)
    if isinstance(status, ServiceStatus) and (rollout := status.serve.rollout):
        why = f"The rollout to {rollout.cluster} waits for {rollout.waiting_for}"
    if not why and (status.phase == "Sleeping" or waker_of(status)):
        why = "The cluster is waking."
    return " ".join((why or "No operator has reported it ready.").split())
