"""The check of an image goes once it has served, or when it is time for another."""

from collections.abc import Iterator

from rayhelm.operator.cluster.head.trial import current_check
from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

CHECKED = Reason("Checked")


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in facts.seen.image_checks if facts.head.is_wanted else ():
        if pod.deadline:
            continue
        if pod is not current_check(facts.seen):
            yield Removal(pod, CHECKED, "no head waits for its image check")
        elif pod.ended and not pod.has_succeeded and facts.replacement.trial.may_retry:
            yield Removal(pod, CHECKED, "the image is checked again")
