"""A guard goes when no work is left on its machine."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in facts.spare_guards:
        yield Removal(pod, Reason("Surplus"), f"the node {pod.machine} needs no guard")
