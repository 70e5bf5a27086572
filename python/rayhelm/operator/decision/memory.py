"""Timers and back-offs. Losing them in a restart only makes something wait or retry once more."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from rayhelm.operator.decision.pod import UNSCHEDULABLE, Fault
from rayhelm.operator.decision.steps import Failure

LONGEST_RETRY_SECONDS = 300
# Learning that a type is unschedulable takes minutes, so it is tried again less often.
_FIRST_SHUN_SECONDS, _LONGEST_SHUN_SECONDS = 300, 3600
# A pod that has worked for this long shows that its type is sound.
PROVEN_SECONDS = 30


@dataclass
class Backoff:
    """Failures in a row of one template."""

    template_hash: str
    count: int = 0
    failed_at: float = 0
    until: float = 0
    fault: Fault | None = None

    def fail(self, fault: Fault, now: float, first_seconds: float) -> None:
        longest = LONGEST_RETRY_SECONDS
        if fault.reason == UNSCHEDULABLE:
            first_seconds, longest = _FIRST_SHUN_SECONDS, _LONGEST_SHUN_SECONDS
        # Pods that fail together count once.
        if now >= self.until:
            self.count += 1
        self.until = max(
            self.until, now + min(first_seconds * 2 ** min(self.count - 1, 9), longest)
        )
        self.failed_at, self.fault = now, fault

    def clear(self) -> None:
        self.count, self.until, self.fault = 0, 0, None


@dataclass
class PodTimers:
    joined: float | None = None
    seen_starting: bool = False
    surplus_since: float | None = None
    outdated_since: float | None = None
    drain_refused: float = 0
    has_failed: bool = False


@dataclass
class Memory:
    head_name: str | None = None
    """The head that should be there. If it is not, somebody else removed it."""
    head_restarts: int = 0
    head_backoff: Backoff = field(default_factory=lambda: Backoff(""))
    head_failure: Failure | None = None
    last_failure: Failure | None = None
    outdated_at_start: float | None = None
    """From the status, so that a restart does not push an upgrade's deadline back."""
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    timers: dict[str, PodTimers] = field(default_factory=dict)
    delivered: dict[str, tuple[Mapping[str, float], Mapping[str, str]]] = field(
        default_factory=dict
    )
    """The resources and labels that a pod of each template really joined with."""
    in_use: dict[str, float] = field(default_factory=dict)
    work_landed: float = 0
    last_active: float = 0
    """When work last held back an outdated head."""
    launch_wanted: float | None = None

    def of(self, pod_name: str) -> PodTimers:
        if pod_name not in self.timers:
            self.timers[pod_name] = PodTimers()
        return self.timers[pod_name]

    def backoff(self, type_name: str, template_hash: str) -> Backoff:
        """A changed type starts with a clean record."""
        known = self.backoffs.get(type_name)
        if known is None or known.template_hash != template_hash:
            known = self.backoffs[type_name] = Backoff(template_hash)
        return known

    def outdated_for(self, pod_name: str, now: float) -> float:
        timers = self.of(pod_name)
        if timers.outdated_since is None:
            timers.outdated_since = self.outdated_at_start or now
        return now - timers.outdated_since

    def note(self, failure: Failure) -> None:
        self.last_failure = failure
        if failure.is_head:
            self.head_failure = failure

    def forget_all_but(self, pod_names: Set[str]) -> None:
        for name in self.timers.keys() - pod_names:
            del self.timers[name]
