"""The decision under the names of version 0.1.0. The operator uses `cluster.decide`."""

from dataclasses import fields

from rayhelm.api.cluster import Cluster
from rayhelm.operator.cluster import decide as current
from rayhelm.operator.cluster.decide.head import decide_head
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.cluster.decide.workers import decide_workers

__all__ = [
    "Cluster",
    "Memory",
    "Removal",
    "Seen",
    "Steps",
    "decide",
    "decide_head",
    "decide_workers",
]


def decide(cluster: Cluster, seen: Seen, memory: Memory, now: float) -> Steps:
    """Return the next steps, and bring the timers in `memory` up to date."""
    steps, after = current.decide(cluster, seen, memory, now)
    for field in fields(after):
        setattr(memory, field.name, getattr(after, field.name))
    return steps
