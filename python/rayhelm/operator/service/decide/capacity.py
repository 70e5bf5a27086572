"""Moves capacity to the goal: the members keep 100% between them, and never pass the surge."""

from collections.abc import Sequence

from rayhelm.operator.service.decide.config import Deploy
from rayhelm.operator.service.decide.draft import Draft
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.steps import Timers

# A worker that lost its replicas may be kept by other work, which must not hold the upgrade up.
_LONGEST_SHEDDING_SECONDS = 180


def lower(others: Sequence[Draft], secured: int) -> None:
    """Take from the others what the goal has made spare, from the least proven first."""
    serving = [each for each in others if each.record.secured]
    spare = secured + sum(each.capacity for each in serving) - 100
    for draft in sorted(serving, key=proof):
        if draft.capacity <= spare:
            spare -= draft.capacity
            retire(draft)
        elif spare > 0 and not draft.record.is_lost:
            shrink(draft, draft.capacity - spare)
            spare = 0


def proof(draft: Draft) -> tuple[int, int]:
    """Sorts the least proven first."""
    return draft.record.completed, -draft.record.serial


def shrink(draft: Draft, percent: int) -> None:
    draft.capacity = percent
    draft.note(secured=min(draft.record.secured, percent))
    draft.tell("Lowered", f"{draft.member.name} keeps {percent}% of the replicas.")


def retire(draft: Draft) -> None:
    """It keeps its replicas, for the requests that are on their way."""
    draft.note(secured=0)
    draft.tell("Draining", f"{draft.member.name} takes no more requests.")


def next_capacity(present: int, others: Sequence[Draft], surge: int) -> int:
    left = 100 + surge - sum(each.capacity for each in others)
    return min(max(present + surge, left), 100)


def in_the_way(
    present: int, others: Sequence[Draft], deploys: dict[str, Deploy], seen: Seen, timers: Timers
) -> Draft | None:
    """A member that must give up pods before the goal gets more. One without a head cannot."""
    able = [each for each in others if not each.record.is_lost]
    if present + sum(each.capacity for each in able) > 100:
        return min(able, key=lambda each: each.record.secured)
    for draft in able:
        member = draft.member
        if draft.capacity != member.capacity:
            return draft
        is_shedding = member.capacity < 100 and _has_spare_pods(draft, deploys[member.name], seen)
        waited = timers.seconds("shedding", member.name, member.capacity)
        if is_shedding and waited < _LONGEST_SHEDDING_SECONDS:
            return draft
    return None


def _has_spare_pods(draft: Draft, deploy: Deploy, seen: Seen) -> bool:
    state, member = deploy.reading.state, draft.member
    is_told = member.status.observed_generation == member.resource["metadata"]["generation"]
    if state is None or not (deploy.is_applied and is_told):
        return True
    if any(each.status == "DEPLOYING" for each in deploy.applications.values()):
        return True
    if any(len(each.replicas) > each.target for each in state.deployments):
        return True
    hosts = {each.ip for deployment in state.deployments for each in deployment.replicas}
    workers = [pod for pod in seen.pods_of(member) if not pod.is_head]
    is_above_minimum = len(workers) > member.status.workers.min_workers
    return is_above_minimum and any(pod.ip not in hosts for pod in workers)
