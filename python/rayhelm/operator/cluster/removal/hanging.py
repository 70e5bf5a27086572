"""A pod that outstays its grace period is on a node that will not answer."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

TERMINATING = Reason("Terminating", grace_seconds=0)


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in facts.seen.all_pods:
        if pod.is_overdue(facts.seen.now) and not pod.is_forced:
            yield Removal(pod, TERMINATING, "it hangs in Terminating")
