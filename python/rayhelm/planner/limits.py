"""The minimums and maximums, set against the pods that exist."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rayhelm.api.demand import Resources
from rayhelm.planner.model import Node, NodeState, NodeType

NO_LIMIT = 10**15
STATE_ORDER = {state: place for place, state in enumerate(NodeState)}
"""The pods that are nearest to taking work come first."""


def is_busy(node: Node) -> bool:
    if node.state is not NodeState.JOINED:
        return False
    return node.busy or (
        node.available != node.total
        and any(node.available.get(name, 0) < amount for name, amount in node.total.items())
    )


def free_room(node: Node) -> Resources:
    """Ray leaves out what is used up, and a missing implicit resource would read as whole."""
    return {**dict.fromkeys(node.total, 0.0), **node.available}


def keeping_order(node: Node) -> tuple[bool, int, str]:
    return not is_busy(node), STATE_ORDER[node.state], node.name


def affordable(node_type: NodeType, money: float) -> int:
    if not node_type.cost:
        return NO_LIMIT
    return int(max(0, min(NO_LIMIT, money / node_type.cost + 1e-9)))


def most_at_once(max_unavailable: str, workers: int) -> int:
    number = int(max_unavailable.removesuffix("%"))
    return max(workers * number // 100 if max_unavailable.endswith("%") else number, 1)


@dataclass(frozen=True)
class Room:
    """What the maximums leave beside some pods. Below zero, those pods are too many."""

    types: Mapping[str, NodeType]
    pods: Counter[str]
    max_workers: int | None
    max_cost: float | None

    @classmethod
    def among(
        cls,
        types: Iterable[NodeType],
        nodes: Iterable[Node],
        max_workers: int | None,
        max_cost: float | None,
    ) -> "Room":
        pods = Counter([node.type_name for node in nodes if not node.is_head])
        return cls({each.name: each for each in types}, pods, max_workers, max_cost)

    @property
    def slots(self) -> int:
        return NO_LIMIT if self.max_workers is None else self.max_workers - self.pods.total()

    @property
    def money(self) -> float:
        if self.max_cost is None:
            return math.inf
        return round(
            self.max_cost - sum(t.cost * self.pods[t.name] for t in self.types.values()), 9
        )

    def of_type(self, name: str) -> int:
        return self.types[name].max_workers - self.pods[name]

    def affordable(self, name: str) -> int:
        return affordable(self.types[name], self.money)

    def most(self, name: str) -> int:
        return min(self.of_type(name), self.slots, self.affordable(name))

    def is_above_minimum(self, name: str) -> bool:
        return self.pods[name] > self.types[name].min_workers

    def add(self, name: str, count: int) -> None:
        self.pods[name] += count

    def take(self, name: str) -> bool:
        """Add one pod, or one group, if all limits allow it."""
        hosts = self.types[name].hosts
        if has_room := hosts <= self.most(name):
            self.add(name, hosts)
        return has_room


def cost_left(types: Iterable[NodeType], nodes: Iterable[Node], max_cost: float | None) -> float:
    return math.inf if max_cost is None else Room.among(types, nodes, None, max_cost).money


@dataclass(frozen=True)
class Limits:
    """The room as a plan sees it: after the minimums, and without the types that cannot start."""

    types: Mapping[str, NodeType]
    max_workers: int | None
    pods: Counter[str]
    """Workers of each type, in any state."""
    unavailable: Mapping[str, str]
    minimum_nodes: frozenset[str]
    minimum_launch: Counter[str]
    left: Room
    """Beside those workers and the launch for the minimums."""

    @classmethod
    def of(
        cls,
        types: Iterable[NodeType],
        nodes: Sequence[Node],
        max_workers: int | None,
        max_cost: float | None = None,
    ) -> "Limits":
        left = Room.among(sorted(types, key=lambda each: each.name), nodes, max_workers, max_cost)
        by_name, pods = left.types, left.pods.copy()
        stuck = {n.type_name for n in nodes if n.state is NodeState.STUCK and not n.is_head}
        # More pods of a type would only queue behind one that is stuck.
        unavailable = dict.fromkeys(stuck, "one of its pods cannot start")
        unavailable |= {name: t.unavailable for name, t in by_name.items() if t.unavailable}
        kept: set[str] = set()
        launch: Counter[str] = Counter()
        for each in sorted(by_name.values(), key=lambda each: (-each.priority, each.cost)):
            if not each.min_workers:
                continue
            workers = (node for node in nodes if node.type_name == each.name and not node.is_head)
            own = [node for node in workers if node.state is not NodeState.LEAVING]
            kept.update(node.name for node in sorted(own, key=keeping_order)[: each.min_workers])
            room = 0 if each.name in unavailable else left.most(each.name)
            if (missing := min(each.holding(each.min_workers - len(own)), each.whole(room))) > 0:
                launch[each.name] = missing
                left.add(each.name, missing)
        return cls(by_name, max_workers, pods, unavailable, frozenset(kept), launch, left)

    def cost(self, launch: Mapping[str, int]) -> float:
        return round(sum(self.types[name].cost * n for name, n in sorted(launch.items())), 9)

    def room(self, name: str, added: Counter[str]) -> int:
        """How many more of a type its own limit allows, after the minimums and `added`."""
        if name in self.unavailable:
            return 0
        return max(0, min(NO_LIMIT, self.left.of_type(name) - added[name]))

    def most(self, name: str, added: Counter[str], money: float = math.inf) -> int:
        """How many more of a type all limits allow, in whole groups."""
        own = self.types[name]
        return own.whole(min(self.room(name, added), self.slots(added), affordable(own, money)))

    def slots(self, added: Counter[str], freed: int = 0) -> int:
        """How many more workers the cluster's limit allows."""
        if self.max_workers is None:
            return NO_LIMIT
        return max(0, self.left.slots + freed - added.total())
