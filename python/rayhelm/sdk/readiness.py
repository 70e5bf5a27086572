"""Why a cluster cannot be used yet: what its status tells, and what no status can."""

from rayhelm.api import kueue, labels
from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus
from rayhelm.clients.kube import JOBS, PODS, MissingRight
from rayhelm.sdk.target import Target

_OF_THE_CHART = f"{kueue.QUEUE},{labels.RELEASE},app.kubernetes.io/name=rayhelm"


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


def queued_notes(target: Target) -> dict[str, list[str]]:
    """By namespace, the chart's pods and Jobs that Kueue holds, where the user may list them."""
    notes: dict[str, list[str]] = {}
    for kind in (JOBS, PODS):
        try:
            found = target.kube.list(kind, target.scope, _OF_THE_CHART)
        except MissingRight:
            continue
        for each in found:
            spec, metadata = each["spec"], each["metadata"]
            if spec.get("suspend") or {"name": kueue.GATE} in spec.get("schedulingGates", []):
                name, queue = metadata["name"], metadata["labels"][kueue.QUEUE]
                note = f"The {kind.name} {name} waits for quota in the queue {queue}."
                notes.setdefault(metadata["namespace"], []).append(note)
    return notes
