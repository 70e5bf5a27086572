"""A status's conditions, each of which keeps the time of its last change."""

from rayhelm.api.status import LONGEST_MESSAGE, ClusterStatus, Condition
from rayhelm.api.times import timestamp


def condition(
    before: ClusterStatus, kind: str, holds: bool, reason: str, message: str, now: float
) -> Condition:
    same = (c for c in before.conditions if c.type == kind and c.status == str(holds))
    return Condition(
        type=kind,
        status="True" if holds else "False",
        reason=reason,
        message=message[:LONGEST_MESSAGE],
        last_transition_time=next((c.last_transition_time for c in same), timestamp(now)),
    )
