"""What a reason returns, a pod to remove or one that cannot go yet, and what comes of them all."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from rayhelm.operator.shared.activity import Activity
from rayhelm.state.pod import Pod


@dataclass(frozen=True)
class Reason:
    name: str
    """As the Event has it."""
    grace_seconds: int | None = None
    takes_its_group: bool = False
    """The other hosts go too, busy or not. Otherwise a host goes only when all can."""
    is_rationed: bool = False
    """It ends work, so `upgrade.maxUnavailable` bounds how many go at a time."""
    is_upgrade: bool = False
    """The status counts it among the outdated pods."""


@dataclass(frozen=True)
class Removal:
    pod: Pod
    reason: Reason
    why: str
    drain: str | None = None
    """A node that Ray must first agree to drain as idle. If it refuses, the pod stays."""
    last_look: Callable[[Activity], object] | None = None
    """Asked just before a head goes. Whatever it finds keeps the head."""
    only_if_unchanged: bool = False
    """The pod was judged by a status that may be stale."""
    with_group: bool = False
    """All hosts of its group have such a removal, and they are carried out as one."""


@dataclass(frozen=True)
class Waiting:
    pod: Pod
    waits_for: str


Candidate = Removal | Waiting


@dataclass(frozen=True)
class Verdict:
    removals: Sequence[Removal] = ()
    """To carry out now."""
    leaving: Set[str] = frozenset()
    """Those pods, and the ones whose removal is under way or must be tried again."""
    waiting: Mapping[str, str] = field(default_factory=dict)
    """What each other pod that must go waits for."""
    replacements: Mapping[str, str] = field(default_factory=dict)
    """Workers to launch: the type for each busy pod whose place one takes."""
    owed: Set[str] = frozenset()
    """Workers that went at their deadline and are not yet replaced."""
