"""A group whose last hosts do not start gives its nodes back."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

ROLLED_BACK = Reason("RolledBack", takes_its_group=True)


def candidates(facts: Facts) -> Iterator[Removal]:
    for late in facts.workers.half_started:
        yield Removal(late, ROLLED_BACK, "its group did not start whole", only_if_unchanged=True)
