"""A decision: what to do, and what to say of the rest."""

from collections import Counter
from dataclasses import dataclass, field

from rayhelm.operator.decision.pod import Fault, Pod
from rayhelm.planner import Plan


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


@dataclass(frozen=True)
class Failure:
    type_name: str
    pod_name: str | None
    fault: Fault
    time: float
    is_head: bool = False


@dataclass
class Steps:
    launch_head: bool = False
    launch: dict[str, int] = field(default_factory=dict)
    removals: list[Removal] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    head: Pod | None = None
    """The head that stays."""
    head_is_leaving: bool = False
    """The cluster is idle and is being emptied for a new head."""
    plan: Plan = field(default_factory=Plan)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Workers by type and by ready, starting, draining or outdated."""
    starting: list[Pod] = field(default_factory=list)
    joined: list[Pod] = field(default_factory=list)
    """Those that have joined since the last decision."""
    outdated: dict[str, str] = field(default_factory=dict)
    """Pods that wait to go, and for what."""
    unavailable: dict[str, Fault] = field(default_factory=dict)
