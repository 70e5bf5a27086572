"""A worker cannot join a head of another session."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

STRANDED = Reason("Stranded", grace_seconds=1)


def candidates(facts: Facts) -> Iterator[Removal]:
    return (Removal(pod, STRANDED, "its head is gone") for pod in facts.workers.stranded)
