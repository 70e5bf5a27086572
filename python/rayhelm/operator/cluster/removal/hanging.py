"""A pod that outstays its grace period is on a node that will not answer."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in facts.seen.all_pods:
        is_settled = pod.is_forced or pod.is_lost
        if pod.is_overdue(facts.seen.now) and not (is_settled or facts.seen.runs_on(pod)):
            yield Removal(pod, Reason("Terminating", grace_seconds=0), "it hangs in Terminating")
