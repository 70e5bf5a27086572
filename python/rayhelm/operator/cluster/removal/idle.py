"""A worker that nothing needs goes after its idle timeout."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

IDLE = Reason("Idle")


def candidates(facts: Facts) -> Iterator[Removal]:
    seen = facts.seen
    for pod in facts.need.unneeded:
        timeout = seen.cluster.workers[pod.type_name].idle_seconds
        if (node := facts.drainable(pod)) and seen.nodes[pod.name].idle_seconds >= timeout:
            yield Removal(pod, IDLE, f"it was idle for {timeout / 60:g} minutes", drain=node)
