"""A group that lacks a host is of no use, but work that landed during its drain may finish."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Candidate, Reason, Removal, Waiting
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.state.pod import Pod

BROKEN, LEFT_OVER, OVERDUE = Reason("Replaced"), Reason("Idle"), Reason("Deadline", is_upgrade=True)


def candidates(facts: Facts) -> Iterator[Candidate]:
    for hosts in facts.workers.remnants:
        if any(pod.drained_at for pod in hosts):
            yield from (_left_from_a_drain(pod, facts) for pod in hosts)
        else:
            yield from (Removal(pod, BROKEN, "its group lacks a host") for pod in hosts)


def _left_from_a_drain(pod: Pod, facts: Facts) -> Candidate:
    why = "the rest of its group has gone"
    if facts.seen.ray is None:
        return Waiting(pod, f"the GCS to answer; {why}")
    if pod.name not in facts.seen.nodes:
        return Removal(pod, LEFT_OVER, why)
    if pod.name in facts.outdated.overdue:
        return Removal(pod, OVERDUE, f"{why}, and upgrade.deadlineMinutes has passed")
    if node := facts.drainable(pod):
        return Removal(pod, LEFT_OVER, why, drain=node)
    return Waiting(pod, f"{facts.what_holds(pod)}; {why}")
