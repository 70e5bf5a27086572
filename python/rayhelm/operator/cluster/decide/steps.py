"""A decision: what to do, and what to say of the rest."""

from collections import Counter
from dataclasses import dataclass, field

from rayhelm.api.merge import Json
from rayhelm.api.status import OutOfMemory
from rayhelm.operator.shared.pod import Fault, Pod
from rayhelm.planner import Plan

SLEEP = "Sleep"
"""The reason of a head's removal that is given up if Ray has a user after all."""


@dataclass(frozen=True)
class Removal:
    pod: Pod
    reason: str
    why: str
    drain: str | None = None
    """A node that Ray must first agree to drain as idle. If it refuses, the pod stays."""
    grace_seconds: int | None = None
    only_if_unchanged: bool = False
    """The pod was judged by a status that may be stale."""
    with_group: bool = False
    """All hosts of its group have such a removal, and they are carried out as one."""


@dataclass(frozen=True)
class Failure:
    type_name: str
    pod_name: str | None
    fault: Fault
    time: float
    is_head: bool = False


@dataclass(frozen=True)
class ServiceWrite:
    wanted: Json
    manifest: Json
    is_new: bool


@dataclass
class Steps:
    create_secret: bool = False
    service: ServiceWrite | None = None
    launch_head: bool = False
    session: str = ""
    """With Redis, the state that the new head takes over."""
    rehearse_head: bool = False
    check_image: bool = False
    check_at_full_size: bool = False
    launch_waker: bool = False
    hand_over: dict[str, str] = field(default_factory=dict)
    """The head's address, for each waker that is to relay to it."""
    launch: dict[str, int] = field(default_factory=dict)
    replacements: dict[str, str] = field(default_factory=dict)
    """More workers to launch: the type for each pod whose place one takes."""
    removals: list[Removal] = field(default_factory=list)
    annotations: list[tuple[Pod, dict[str, str | None]]] = field(default_factory=list)
    metadata: list[tuple[Pod, Json]] = field(default_factory=list)
    """Patches of a pod's metadata, such as the user's labels and annotations."""
    failures: list[Failure] = field(default_factory=list)

    obstacle: Fault | None = None
    is_in_order: bool = True
    """The Secret and the Service are as a new head needs them."""
    head: Pod | None = None
    """The head that stays."""
    head_is_leaving: bool = False
    """The cluster is idle and is being emptied for a new head."""
    is_asleep: bool = False
    is_closed: bool = False
    selector: dict[str, str] = field(default_factory=dict)
    """What the head Service of a closed cluster is to select."""
    waker: str | None = None
    """The one that it selects now."""
    kept_awake_by: str | None = None
    has_sleep_timer: bool = False
    plan: Plan = field(default_factory=Plan)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Workers by type and by ready, starting, draining, outdated or unproven."""
    starting: list[Pod] = field(default_factory=list)
    joined: list[Pod] = field(default_factory=list)
    """Those that have joined since the last decision."""
    outdated: dict[str, str] = field(default_factory=dict)
    """Pods that wait to go, and for what."""
    kept: dict[str, str] = field(default_factory=dict)
    """Idle workers that must stay, and why."""
    out_of_memory: list[OutOfMemory] = field(default_factory=list)
    unavailable: dict[str, Fault] = field(default_factory=dict)
