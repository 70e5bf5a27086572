"""What the planner is given, beside the demand, and what it answers."""

import math
from dataclasses import dataclass, field
from enum import Enum

from rayhelm.api.demand import Labels, Resources, Shape, Unmet


@dataclass(frozen=True)
class NodeType:
    """A worker type, as Ray will see one of its pods."""

    name: str
    resources: Resources
    labels: Labels = field(default_factory=dict)
    cost: float = 1.0
    priority: int = 0
    min_workers: int = 0
    max_workers: int = 0
    unavailable: str | None = None
    """Why it cannot be launched now."""
    spare_workers: int = 0
    capped_by: str = ""
    """Why `max_workers` is below the type's own."""
    hosts: int = 1
    """Its pods come and go in groups of this many."""
    first_host: Resources = field(default_factory=dict)
    """What only a group's first host has."""
    group_labels: tuple[str, ...] = ()
    """Labels whose value is the group's name."""
    index_labels: tuple[str, ...] = ()
    """Labels whose value is the host's index in it."""

    def whole(self, pods: int) -> int:
        """Round down to whole groups."""
        return pods - pods % self.hosts

    def holding(self, pods: int) -> int:
        """Round up to whole groups."""
        return self.whole(pods + self.hosts - 1)


class NodeState(Enum):
    JOINED = "joined"
    STARTING = "starting"
    """The pod is on its way, and all of `total` counts as room."""
    UNSCHEDULED = "unscheduled"
    """The pod waits for a node, so it is room only for work that would choose its type anyway."""
    STUCK = "stuck"
    """The pod is unschedulable, or its image will not pull."""
    LEAVING = "leaving"
    """It counts toward the maximums, and for nothing else."""


@dataclass(frozen=True, slots=True)
class Node:
    """A pod. Until it joins, empty resources and labels stand for those of its type."""

    name: str
    type_name: str
    state: NodeState
    total: Resources = field(default_factory=dict)
    available: Resources = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)
    dynamic_labels: Labels = field(default_factory=dict)
    is_head: bool = False
    busy: bool = False
    """Ray calls it busy, though it may hold no resource: an actor with no CPU, for example."""
    age_minutes: float = math.inf
    """Whole minutes since the pod was made. Only `first_stage` reads it, up to `OLD_MINUTES`."""
    group: str = ""
    index: int = 0
    """Its place among the hosts of that group."""


@dataclass(frozen=True)
class Plan:
    launch: dict[str, int] = field(default_factory=dict)
    """New workers by type, minimums included."""
    reasons: dict[str, str] = field(default_factory=dict)
    """One line for each type in `launch`."""
    cost: float = 0.0
    """Of `launch`."""
    infeasible: list[Unmet] = field(default_factory=list)
    """What no pod could ever hold."""
    held: list[Unmet] = field(default_factory=list)
    """What waits on a limit or an unavailable type."""
    needed: frozenset[str] = frozenset()
    """Nodes that waiting demand, the floor or a minimum relies on."""
    deferred: frozenset[Shape] = frozenset()
    """Large work whose pods are launched once the small work has its own."""
    spares: frozenset[str] = frozenset()
    """Pods of types with spares that no work uses or waits for."""
    spares_yield: bool = False
    """Work needs the room that those take."""

    @property
    def held_count(self) -> int:
        return sum(unmet.count for unmet in self.held)
