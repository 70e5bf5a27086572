"""Whether the claim is to be made, grown or deleted, and whether a head may start on it."""

import math
from dataclasses import dataclass
from typing import Literal

from rayhelm.api import labels
from rayhelm.api.model import GcsVolume
from rayhelm.api.quantity import parse_quantity
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.volume.claim import Claim
from rayhelm.state.faults import Fault

# Kubernetes keeps a deleted claim until the last head's pod has gone, also from a lost node.
_LEAVING_SECONDS = 90
_RETRY_SECONDS = 120

Step = Literal["create", "grow", "delete", "warn"]


@dataclass(frozen=True)
class ClaimPlan:
    step: Step | None = None
    uid: str = ""
    """Of the claim on which the next head may start."""
    is_awaited: bool = False
    """There is no head, and no such claim."""
    obstacle: Fault | None = None


def plan_claim(seen: Seen, retry_at: dict[tuple[Step, int], float]) -> ClaimPlan:
    """`retry_at` is for the steps that no head waits for, by the spec's generation."""
    claim, volume, uid = seen.claim, seen.cluster.volume, ""
    if claim is None:
        return ClaimPlan()
    if volume and not (seen.head or seen.cluster.spec.suspend):
        if not claim.is_usable:
            return _without_one(seen, claim)
        if volume.storage_class_name not in (None, claim.storage_class):
            return ClaimPlan("delete", is_awaited=True)
        uid = claim.uid
    for past in [key for key, time in retry_at.items() if seen.now >= time]:
        del retry_at[past]
    step = _housekeeping(claim, volume, seen.target.wanted.volume)
    if step is None or (step, seen.generation) in retry_at:
        return ClaimPlan(uid=uid)
    retry_at[step, seen.generation] = math.inf if step == "warn" else seen.now + _RETRY_SECONDS
    return ClaimPlan(step, uid)


def _without_one(seen: Seen, claim: Claim) -> ClaimPlan:
    name, obstacle = labels.gcs_claim_name(seen.cluster.name), None
    if claim.is_unknown:
        obstacle = claim.refusal
    elif not claim.uid:
        return ClaimPlan("create", is_awaited=True)
    elif claim.deleted is None:
        fix = f"Rename the cluster, or run `kubectl delete pvc {name}`."
        obstacle = Fault("ClaimTaken", f"The claim {name} exists and is not this cluster's. {fix}")
    elif seen.now > claim.deleted + _LEAVING_SECONDS:
        fix = f"`kubectl describe pvc {name}` shows the pods and finalizers that hold it."
        obstacle = Fault("ClaimTerminating", f"The head waits for its deleted claim to go. {fix}")
    return ClaimPlan(is_awaited=True, obstacle=obstacle)


def _housekeeping(claim: Claim, in_use: GcsVolume | None, wanted: GcsVolume | None) -> Step | None:
    if wanted is None:
        step: Step | None = "delete" if claim.is_usable else "warn" if claim.refusal else None
        return None if in_use else step
    is_too_small = claim.is_usable and parse_quantity(wanted.size) > parse_quantity(claim.size)
    return "grow" if is_too_small else None
