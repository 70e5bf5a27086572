"""Decides which workers to launch and which to keep. Pure: no I/O, no clock, no state."""

from rayhelm.planner.model import (
    Demand,
    Gang,
    LabelRule,
    Node,
    NodeState,
    NodeType,
    Plan,
    Shape,
    Unmet,
)
from rayhelm.planner.pacing import pace

__all__ = [
    "Demand",
    "Gang",
    "LabelRule",
    "Node",
    "NodeState",
    "NodeType",
    "Plan",
    "Shape",
    "Unmet",
    "pace",
]
