"""Replaces a head that must go: once the next is known to start, and Ray is idle."""

from collections.abc import Set
from dataclasses import dataclass
from enum import Enum, auto

from rayhelm.api.demand import Gang, Shape
from rayhelm.operator.cluster.head.lifecycle import Head
from rayhelm.operator.cluster.head.trial import Trial, TrialMemory, try_next_head
from rayhelm.operator.cluster.health import Health
from rayhelm.operator.cluster.outdated import Outdated
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep.entrance import Entrance
from rayhelm.operator.shared.activity import CLOSED_SECONDS, UNKNOWN
from rayhelm.state.pod import Pod

# Time for a job that has just ended to be asked for its outcome, or followed by the next.
_QUIET_SECONDS = 10
# Bounded, since a monitor that polls the dashboard would put it off for ever.
_MOST_REOPENINGS = 2


class Stage(Enum):
    STAYS = auto()
    EMPTYING = auto()
    """The cluster is idle. Its workers drain, and its Service turns away."""
    EMPTY = auto()
    OVERDUE = auto()
    UNSTARTED = auto()
    FOREIGN = auto()
    """Ray 1.x's operator made it."""


@dataclass
class ReplacementMemory:
    last_active: float = 0
    since: float | None = None
    """From when the cluster is to close, until the next head is up."""
    reopenings: int = 0


@dataclass(frozen=True)
class Replacement:
    head: Pod | None
    trial: Trial
    hopeless: Set[Shape | Gang]
    stage: Stage = Stage.STAYS
    waits_for: str | None = None

    @property
    def is_under_way(self) -> bool:
        return self.stage is not Stage.STAYS

    @property
    def stays(self) -> Pod | None:
        """The head that new workers may join."""
        return None if self.is_under_way else self.head


def decide_replacement(
    seen: Seen,
    health: Health,
    entrance: Entrance,
    head: Head,
    outdated: Outdated,
    hopeless: Set[Shape | Gang],
    memory: ReplacementMemory,
    of_trial: TrialMemory,
) -> Replacement:
    pod = head.pod
    early = _without_a_trial(pod, seen) if pod else (Stage.STAYS, None)
    is_overdue = pod is not None and pod.name in outdated.overdue
    is_needed = early is None and seen.target.head_is_outdated
    trial = try_next_head(seen, health, of_trial, is_needed=is_needed, is_overdue=is_overdue)
    if seen.cluster.spec.suspend or (pod and seen.head_is_up and not seen.head_must_go):
        memory.since, memory.reopenings = None, 0
    if early is None:
        work = _work_in_the_way(seen, hopeless)
        early = _stage(seen, entrance, trial, work, is_overdue, memory)
    elif pod and seen.head_must_go and pod.name not in seen.removing:
        memory.since = None
    return Replacement(pod, trial, hopeless, *early)


def _without_a_trial(head: Pod, seen: Seen) -> tuple[Stage, str | None] | None:
    if head.name in seen.removing:
        return Stage.EMPTYING, None
    if not seen.head_must_go or seen.invalid:
        return Stage.STAYS, "a valid spec" if seen.head_must_go else None
    if not head.template_hash:
        return Stage.FOREIGN, None
    return (Stage.UNSTARTED, None) if not head.came_up and seen.ray is None else None


def _stage(
    seen: Seen,
    entrance: Entrance,
    trial: Trial,
    work: str | None,
    is_overdue: bool,
    memory: ReplacementMemory,
) -> tuple[Stage, str | None]:
    since, memory.since = memory.since or seen.now, None
    if (work and seen.ray) or _is_put_off(seen, entrance, memory):
        memory.last_active = seen.now
    if trial.doubt:
        # What only a person can mend comes first.
        return Stage.STAYS, trial.doubt if trial.fault else work or trial.doubt
    if is_overdue:
        return Stage.OVERDUE, None
    if work or not (seen.head and seen.head.name in seen.nodes):
        return Stage.STAYS, work or "the GCS to answer"
    if seen.now - memory.last_active < _QUIET_SECONDS:
        return Stage.STAYS, f"{_QUIET_SECONDS} quiet seconds"
    # Workers go first: only a drain proves that they hold nothing.
    if any(seen.is_idle(pod) for pod in seen.pods if pod.is_live and not pod.is_head):
        return Stage.EMPTYING, "the workers to drain"
    memory.since = since
    is_closed = (entrance.closed_seconds or 0) >= CLOSED_SECONDS
    return Stage.EMPTY if is_closed else Stage.EMPTYING, "its Service to turn away from it"


def _work_in_the_way(seen: Seen, hopeless: Set[Shape | Gang]) -> str | None:
    if seen.token_is_lost:
        return "its old token, or its deletion: without the token, nobody can tell if it is idle"
    return "the GCS to answer" if seen.activity is UNKNOWN else seen.activity.keeps_head(hopeless)


def _is_put_off(seen: Seen, entrance: Entrance, memory: ReplacementMemory) -> bool:
    """A client that comes just after the closing may have uploaded its job's files to this head."""
    is_early = entrance.closed_seconds is not None and entrance.closed_seconds < CLOSED_SECONDS
    if is_early and "asked" in seen.waker_states.values() and memory.reopenings < _MOST_REOPENINGS:
        memory.reopenings += 1
        return True
    return False
