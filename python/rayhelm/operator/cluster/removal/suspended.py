"""A suspended cluster has no pods, whatever they were doing."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts


def candidates(facts: Facts) -> Iterator[Removal]:
    for pod in facts.seen.all_pods if facts.seen.cluster.spec.suspend else ():
        if not pod.deadline:
            yield Removal(pod, Reason("Suspended"), "the cluster is suspended")
