"""A decision, and what is remembered from one to the next."""

from dataclasses import dataclass, field

from rayhelm.api.merge import Json
from rayhelm.api.service_status import FailedRollout, Rollout
from rayhelm.operator.shared.writes import Settled, Write
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member, Sizes
from rayhelm.state.pod import Pod


@dataclass
class Steps:
    create_secret: bool = False
    writes: list[Write] = field(default_factory=list)
    deletions: list[tuple[Json, str]] = field(default_factory=list)
    """Each object with why it goes."""
    enter: list[Pod] = field(default_factory=list)
    leave: list[Pod] = field(default_factory=list)
    """Pods to put in the Serve Service, and to take out."""
    deploy: dict[str, Json] = field(default_factory=dict)
    """The config to send to each member."""

    goal: Member | None = None
    """The member that is to serve alone."""
    active: Member | None = None
    """The member behind the head Service."""
    fallback: Member | None = None
    """The member that stays, if need be without replicas, in case the goal fails."""
    applications: frozenset[str] = frozenset()
    """Those that the goal is to run."""
    rollout: Rollout | None = None
    kept: dict[str, str] = field(default_factory=dict)
    """What each old member waits for, once its requests have ended."""
    obstacle: Fault | None = None
    head_service_is_current: bool = False


@dataclass
class Memory:
    """Losing it in a restart only makes something wait, or be tried, once more."""

    generation: int = 0
    clusters_made: int = 0
    code: str | None = None
    """The digest of the wanted files. It can change within one generation."""
    step_began: float | None = None
    failure: FailedRollout | None = None
    is_settled: bool = False
    """One cluster serves, and nothing else is under way."""
    since: dict[tuple[object, ...], float] = field(default_factory=dict)
    """Since when each of some things has held without a break."""
    sent: dict[str, tuple[str, float]] = field(default_factory=dict)
    """The id of the config that each member was last sent, and when."""
    settled: Settled = field(default_factory=dict)
    sizes: dict[str, Sizes] = field(default_factory=dict)
    """The replicas that each member was last seen to serve with."""


class Timers:
    """One that a decision does not ask for starts afresh."""

    def __init__(self, before: Memory, after: Memory, now: float) -> None:
        self._before, self._after, self.now = before.since, after.since, now

    def seconds(self, *what: object) -> float:
        return self.now - self._after.setdefault(what, self._before.get(what, self.now))
