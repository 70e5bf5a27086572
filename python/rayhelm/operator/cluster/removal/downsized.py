"""A worker goes in a gap between two tasks, once cheaper pods have taken over."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod, why in facts.need.taken_over.items():
        if node := facts.drainable(pod):
            yield Removal(pod, Reason("Downsized"), why, drain=node)
