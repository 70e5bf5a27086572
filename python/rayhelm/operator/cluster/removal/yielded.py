"""A spare worker, or a pod without a node, gives its room to work that can run."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

YIELDED = Reason("Yielded")


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in facts.need.unneeded:
        if facts.need.must_yield(pod) and (node := facts.drainable(pod)):
            yield Removal(pod, YIELDED, "it was spare, and work needs its room", drain=node)
    for pod in facts.need.givers:
        why = "it found no node, and work that can run needs its slot"
        yield Removal(pod, YIELDED, why, only_if_unchanged=True)
