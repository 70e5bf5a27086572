"""A pod on a lost machine is deleted, and removed by force once it can run no attempt any more."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.state.faults import NODE_LOST

LOST, FENCED = Reason(NODE_LOST, grace_seconds=1), Reason(NODE_LOST, grace_seconds=0)


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in (each for each in facts.seen.all_pods if each.is_lost and not each.is_forced):
        if pod.is_fenced(facts.seen.now):
            yield Removal(pod, FENCED, f"the node {pod.machine} will not confirm its end")
        elif not pod.deadline:
            yield Removal(pod, LOST, f"the node {pod.machine} is lost")
