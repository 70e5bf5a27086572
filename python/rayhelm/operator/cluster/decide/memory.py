"""Timers and back-offs. Losing them in a restart only makes something wait or retry once more."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from rayhelm.api.demand import Gang, Shape
from rayhelm.api.merge import Json
from rayhelm.operator.cluster.decide.steps import Failure
from rayhelm.operator.cluster.scale_up.usage import Usage
from rayhelm.operator.shared.pod import CREATE_FAILED, PARTLY_STARTED, Fault
from rayhelm.planner import Plan

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5, 300
# Learning that a type is unschedulable takes minutes, so it is tried again less often.
_FIRST_SHUN_SECONDS, _LONGEST_SHUN_SECONDS = 300, 3600
# An API server that fails is mended by somebody else, and soon.
_FIRST_TRANSIENT_SECONDS, _LONGEST_TRANSIENT_SECONDS = 1, 30
# A pod that has worked for this long shows that its type is sound.
PROVEN_SECONDS = 30


@dataclass(frozen=True)
class Backoff:
    """Failures in a row of one template."""

    template_hash: str
    count: int = 0
    failed_at: float = 0
    until: float = 0
    fault: Fault | None = None

    def failed(self, fault: Fault, now: float, first_seconds: float) -> "Backoff":
        longest = LONGEST_RETRY_SECONDS
        if fault.is_pending or fault.reason == PARTLY_STARTED:
            first_seconds, longest = _FIRST_SHUN_SECONDS, _LONGEST_SHUN_SECONDS
        elif fault.reason == CREATE_FAILED:
            first_seconds, longest = _FIRST_TRANSIENT_SECONDS, _LONGEST_TRANSIENT_SECONDS
        # Pods that fail together count once.
        count = self.count + (now >= self.until)
        until = max(self.until, now + min(first_seconds * 2 ** min(count - 1, 9), longest))
        return Backoff(self.template_hash, count, now, until, fault)


@dataclass(frozen=True, slots=True)
class PodTimers:
    joined: float | None = None
    seen_starting: bool = False
    surplus_since: float | None = None
    outdated_since: float | None = None
    was_current: bool = False
    """This process has seen it fit the spec, so an annotation that says otherwise is stale."""
    failed_at: float | None = None
    is_condemned: bool = False
    """Its end is accounted for, as a failure or as a drain of ours."""
    drain_at: float = 0
    """When a drain may be tried again."""
    owns: str = ""
    delete_at: float = 0
    delete_tries: int = 0
    undeletable: Fault | None = None
    patch_at: float = 0
    is_probe: bool = False
    """Only a downsizing waits for it, so it is no failure if it finds no node."""
    was_queued: bool = False
    admitted: float | None = None
    is_preempted: bool = False
    is_rolled_back: bool = False
    kills_told: int = 0


@dataclass(frozen=True)
class UpkeepFailure:
    fault: Fault
    is_transient: bool
    first: float
    last: float


@dataclass(frozen=True)
class Handover:
    """Pods that waited for a node gave their slots to other types."""

    givers: frozenset[str]
    takers: frozenset[str]
    time: float


@dataclass(frozen=True)
class Takeover:
    """Cheaper pods take the place of one worker."""

    type_name: str
    """The worker's."""
    wanted: Mapping[str, int]
    start: float
    """Of the idle timeout for which its work must fit them."""
    timeout: float
    samples: Sequence[Shape]
    """What it has used since, all of which fits."""
    takers: frozenset[str] = frozenset()
    ready: float | None = None
    """Since when only a gap in its work is awaited."""
    done: float | None = None


_NEW_POD = PodTimers()


@dataclass
class Memory:
    """A decision changes only its own `copy`. All that the maps hold is immutable."""

    head_name: str | None = None
    """The head that should be there. If it is not, somebody else removed it."""
    head_restarts: int = 0
    head_backoff: Backoff = field(default_factory=lambda: Backoff(""))
    head_failure: Failure | None = None
    last_failure: Failure | None = None
    head_dismissed: str | None = None
    """A head that we may have drained or deleted, so that its end is no failure."""
    session: str = ""
    rehearsed: str = ""
    """The template of the next head, once the API server has said that it would take it."""
    trial_backoff: Backoff = field(default_factory=lambda: Backoff(""))
    """Of that rehearsal, and of the check of the next head's image."""
    waker_backoff: Backoff = field(default_factory=lambda: Backoff(""))
    last_used: float | None = None
    history: tuple[int, int] | None = None
    closed_since: float | None = None
    """Since when the Service of a head that is about to go has not led to it."""
    replacing_since: float | None = None
    """From when an idle head is ready to be replaced, until the next one is up."""
    reopened: int = 0
    """How often a connection has put off the replacement of this head."""
    unwatched_since: float | None = None
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    timers: dict[str, PodTimers] = field(default_factory=dict)
    delivered: dict[str, tuple[Mapping[str, float], Mapping[str, str]]] = field(
        default_factory=dict
    )
    """The resources and labels that a pod of each template really joined with."""
    misfits: frozenset[str] = frozenset()
    """Changed worker templates that failed beside the outdated head."""
    owed: dict[str, str] = field(default_factory=dict)
    """The type of each worker that went at its deadline and is not yet replaced."""
    handover: Handover | None = None
    usage: dict[str, Usage] = field(default_factory=dict)
    idle_for: dict[str, float] = field(default_factory=dict)
    """The idle time of each of those workers at the last decision."""
    asked: dict[Shape, float] = field(default_factory=dict)
    """When each shape last waited."""
    takeovers: dict[str, Takeover] = field(default_factory=dict)
    pauses: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    """Of downsizing "from" or "to" a type: how long, and until when."""
    in_use: dict[str, float] = field(default_factory=dict)
    work_landed: float = 0
    last_active: float = 0
    """When work last held back an outdated head."""
    launch_wanted: float | None = None
    last_plan: tuple[object, Plan, Plan] | None = None
    """What it was made from, the plan for the work, and that with the spares."""
    generation: int = 0
    cannot_run: frozenset[Shape | Gang] = frozenset()
    """Work that would wait for ever under this generation of the spec and this head."""
    settled_services: dict[str, tuple[Json, str]] = field(default_factory=dict)
    upkeep_failure: UpkeepFailure | None = None

    def copy(self) -> "Memory":
        held = vars(self).items()
        return Memory(**{k: dict(v) if type(v) is dict else v for k, v in held})  # type: ignore[arg-type]

    def of(self, pod_name: str) -> PodTimers:
        return self.timers.get(pod_name, _NEW_POD)

    def update(self, pod_name: str, **changes: Any) -> None:
        timers = self.of(pod_name)
        if any(getattr(timers, name) != value for name, value in changes.items()):
            self.timers[pod_name] = replace(timers, **changes)

    def backoff(self, type_name: str, template_hash: str) -> Backoff:
        """A changed type starts with a clean record."""
        known = self.backoffs.get(type_name)
        return known if known and known.template_hash == template_hash else Backoff(template_hash)

    def forget_all_but(self, pod_names: Set[str]) -> None:
        for name in self.timers.keys() - pod_names:
            del self.timers[name]
