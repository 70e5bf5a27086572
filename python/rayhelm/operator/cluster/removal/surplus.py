"""A pod that has never had work goes soon after nothing waits for it any more."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts

SURPLUS = Reason("Surplus")
# Demand can vanish for a moment between two batches of one job.
_PATIENCE_SECONDS = 10


def candidates(facts: Facts) -> Iterator[Removal]:
    seen, need = facts.seen, facts.need
    for pod in need.unneeded:
        is_due = seen.now - need.unused_since.get(pod.name, seen.now) >= _PATIENCE_SECONDS
        if pod.name in seen.nodes or pod.started is not None:
            # One that runs could take work at any moment, so it leaves by a drain.
            if is_due and (node := facts.drainable(pod)):
                yield Removal(pod, SURPLUS, "its work had found room elsewhere", drain=node)
        elif is_due or pod.name in facts.workers.stuck or need.must_yield(pod):
            why = "it had not started, and no work waits for it"
            yield Removal(pod, SURPLUS, why, only_if_unchanged=True)
