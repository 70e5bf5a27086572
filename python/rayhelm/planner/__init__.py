"""Decides which workers to launch and which to keep. Pure: no I/O, no clock, no state.

Its own terms, from the outside in:

- workload: the waiting work, or the floor that `request_resources` sets.
- item: one shape of a workload, by its index. A gang is a placement group.
- group: pods of one type that come and go together. Each is one of its hosts.
- rank: how well a type suits an item, before cost is looked at.
- supply: the room that a pod offers one workload. A kind is a pod's supplies for all workloads.
- load: a count for each item. A cover is a load placed on pods, with what is left over.
- bin, pattern, fill: in the solver, a supply, the contents of one pod, and pods filled alike.
"""

from rayhelm.api.demand import Demand, Gang, LabelRule, Shape, Unmet
from rayhelm.planner.catalog import node_types
from rayhelm.planner.losers import why_not
from rayhelm.planner.model import Node, NodeState, NodeType, Plan
from rayhelm.planner.pacing import pace
from rayhelm.planner.planning import plan
from rayhelm.planner.spares import with_spares
from rayhelm.planner.staging import OLD_MINUTES, first_stage

__all__ = [
    "OLD_MINUTES",
    "Demand",
    "Gang",
    "LabelRule",
    "Node",
    "NodeState",
    "NodeType",
    "Plan",
    "Shape",
    "Unmet",
    "first_stage",
    "node_types",
    "pace",
    "plan",
    "why_not",
    "with_spares",
]
