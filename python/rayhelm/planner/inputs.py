"""What the planner's layers hand on to each other, each with its own changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rayhelm.api.demand import Demand
from rayhelm.planner.limits import Limits
from rayhelm.planner.model import Node, NodeType, Plan


@dataclass(frozen=True)
class Inputs:
    types: Sequence[NodeType]
    nodes: Sequence[Node]
    demand: Demand
    max_workers: int | None
    max_cost: float | None = None

    def limits(self) -> Limits:
        return Limits.of(self.types, self.nodes, self.max_workers, self.max_cost)


Planner = Callable[[Inputs], Plan]
