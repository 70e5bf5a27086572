"""Lets a canary go on. It marks the canary's own RayCluster, which no release or sync manages."""

from rayhelm.api import labels
from rayhelm.api.service_status import ServiceStatus
from rayhelm.clients.kube import RAYCLUSTERS, RAYSERVICES, Json
from rayhelm.errors import InvalidInput, NotFound, Unavailable
from rayhelm.sdk import suspension
from rayhelm.sdk.target import Target
from rayhelm.state.member import read_member


def promote(target: Target, name: str, expected: str | None) -> str:
    """Return the canary's name. With `expected`, no other is promoted."""
    service = suspension.find(target, name)
    if service["kind"] != RAYSERVICES.name:
        raise InvalidInput(f"Cluster {name} has no `serve`, so it has no canary to promote.")
    status = _current_status(service)
    rollout = status.serve.rollout
    found = rollout and target.kube.get(RAYCLUSTERS, target.namespace, rollout.cluster)
    member = read_member(found) if found else None
    if not (member and member.record.canary):
        failed = status.serve.failed_rollout
        why = failed.message if failed else "Set serve.canaryPercent to hold the next version."
        raise NotFound(f"{name} has no canary. {why}")
    if expected not in (None, member.name):
        raise NotFound(
            f"The canary of {name} is {member.name}, not {expected}. Nothing was promoted. "
            f"See `rayhelm status {name}`."
        )
    if not member.record.secured:
        raise Unavailable(
            f"The canary {member.name} takes no requests yet. Promote it once "
            f"`rayhelm status {name}` shows it as held."
        )
    marks = {"uid": member.uid, "annotations": {labels.PROMOTED: member.record.canary}}
    target.kube.patch(RAYCLUSTERS, target.namespace, member.name, {"metadata": marks})
    return member.name


def _current_status(service: Json) -> ServiceStatus:
    status = ServiceStatus.model_validate(service.get("status") or {})
    if status.observed_generation != service["metadata"]["generation"]:
        name = service["metadata"]["name"]
        raise Unavailable(
            f"The operator has not yet seen the latest spec of {name}, so nothing was promoted. "
            f"See `rayhelm status {name}`, and try again."
        )
    return status
