"""A pod that has ended, or that is dead to Ray, is replaced."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

DEAD, SECOND_HEAD = Reason("Replaced", grace_seconds=1), Reason("Replaced")


def candidates(facts: Facts) -> Iterator[Removal]:
    seen, head, workers = facts.seen, facts.head, facts.workers
    for pod in seen.pods if head.is_wanted else ():
        if pod.is_head and pod is not seen.head and not pod.deadline:
            why = "it has ended" if pod.ended else "the cluster has an older head"
            yield Removal(pod, SECOND_HEAD, why)
    if head.failed:
        yield Removal(head.failed, DEAD, "it has ended")
    yield from (Removal(pod, DEAD, "it has left Ray") for pod in workers.departed)
    yield from (Removal(pod, DEAD, "it has failed") for pod in workers.failed)
