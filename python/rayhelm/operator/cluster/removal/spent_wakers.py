"""A waker goes once it has ended, another serves, or the cluster stays awake."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

ENDED, UNNEEDED = Reason("Ended"), Reason("Surplus")
SUPERSEDED = Reason("Outdated", is_upgrade=True)


def candidates(facts: Facts) -> Iterator[Removal]:
    wakers = facts.entrance.wakers
    ended = (pod for pod in facts.seen.wakers if pod.ended and not pod.deadline)
    yield from (Removal(pod, ENDED, "the waker has ended") for pod in ended)
    yield from (Removal(pod, SUPERSEDED, "another waker serves") for pod in wakers.superseded)
    yield from (Removal(pod, UNNEEDED, "the cluster stays awake") for pod in wakers.unneeded)
