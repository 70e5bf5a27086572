"""A worker that nothing needs goes after its idle timeout, or sooner from a deserted cluster."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

IDLE = Reason("Idle")


def candidates(facts: Facts) -> Iterator[Removal]:
    seen, deserted = facts.seen, facts.deserted_seconds
    for pod in facts.need.unneeded:
        if not (node := facts.drainable(pod)):
            continue
        kind, idle_seconds = seen.cluster.workers[pod.type_name], seen.nodes[pod.name].idle_seconds
        if idle_seconds >= kind.idle_seconds:
            why = f"it was idle for {kind.idle_seconds / 60:g} minutes"
            yield Removal(pod, IDLE, why, drain=node)
        elif kind.goes_when_deserted and deserted and idle_seconds >= deserted:
            why = f"it was idle, and nothing has used the cluster for {deserted:.0f} s"
            yield Removal(pod, IDLE, why, drain=node)
