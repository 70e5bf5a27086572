"""The record that pods without a node have given their slots to other types."""

from collections.abc import Sequence
from dataclasses import dataclass

from rayhelm.operator.cluster.backoff import Backoff
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.faults import QUOTA_EXCEEDED, Fault
from rayhelm.state.pod import Pod

STANDING_ASIDE = Fault("StandingAside", "found no node, and leaves its slot to work that can run")
# Time for a quota to notice the free slot, and for the other type to take it.
_ASIDE_SECONDS = 30


@dataclass(frozen=True)
class Handover:
    """Between types."""

    givers: frozenset[str]
    takers: frozenset[str]
    time: float

    def is_over(self, just_joined: Sequence[Pod], seen: Seen) -> bool:
        """One that did not help is not soon repeated."""
        patience = 60 * seen.cluster.spec.unschedulable_timeout_minutes + _ASIDE_SECONDS
        has_helped = any(pod.type_name in self.takers for pod in just_joined)
        return has_helped or seen.now - self.time > patience

    def standing_aside(self, just_joined: Sequence[Pod], seen: Seen) -> frozenset[str]:
        is_young = seen.now - self.time < _ASIDE_SECONDS and not self.is_over(just_joined, seen)
        return self.givers if is_young else frozenset()

    def frees_quota_for(self, type_name: str, backoff: Backoff) -> bool:
        is_over_quota = backoff.fault is not None and backoff.fault.reason == QUOTA_EXCEEDED
        return is_over_quota and type_name in self.takers and backoff.failed_at <= self.time
