"""A worker that the spec no longer allows goes when it is idle, or at its deadline."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Candidate, Reason, Removal, Waiting
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.state.pod import Pod

OUTDATED = Reason("Outdated", is_upgrade=True)
OVERDUE = Reason("Deadline", takes_its_group=True, is_upgrade=True)
OVERDUE_AND_BUSY = Reason("Deadline", takes_its_group=True, is_rationed=True, is_upgrade=True)


def candidates(facts: Facts) -> Iterator[Candidate]:
    of_all = "the head is being replaced" if facts.replacement.is_under_way else None
    for pod in facts.workers.sound if of_all or facts.outdated.why else ():
        if why := facts.outdated.why.get(pod.name, of_all):
            yield from _retire(pod, why, facts)


def _retire(pod: Pod, why: str, facts: Facts) -> Iterator[Candidate]:
    seen, is_overdue = facts.seen, pod.name in facts.outdated.overdue
    was_refused = facts.retries[pod.name].drain_at > 0
    if seen.invalid:
        yield Waiting(pod, f"a valid spec; {why}")
    elif pod.name not in seen.nodes:
        yield _unlisted(pod, why, facts)
    elif is_overdue and (was_refused or not seen.is_idle(pod)):
        yield Removal(pod, OVERDUE_AND_BUSY, why)
    else:
        node = None if pod.name in seen.removing else facts.drainable(pod)
        if node:
            yield Removal(pod, OUTDATED, why, drain=node)
        if was_refused or not node:
            yield Waiting(pod, f"{facts.what_holds(pod)}; {why}")


def _unlisted(pod: Pod, why: str, facts: Facts) -> Candidate:
    if facts.seen.ray and pod.started is None:
        return Removal(pod, OUTDATED, why, only_if_unchanged=True)
    if facts.seen.ray and pod.name in facts.outdated.overdue:
        return Removal(pod, OVERDUE, f"{why}, and upgrade.deadlineMinutes has passed")
    # One that runs may have joined and taken work since the last poll.
    return Waiting(pod, f"the GCS to list it; {why}")
