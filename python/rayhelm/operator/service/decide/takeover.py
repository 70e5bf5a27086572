"""Has the goal take over with as many replicas as Serve had scaled the other members to."""

from collections.abc import Sequence

from rayhelm.api.service_status import Application
from rayhelm.operator.service.decide.config import Deploy
from rayhelm.operator.service.decide.draft import Draft
from rayhelm.operator.service.decide.overrides import largest, learnt_overrides, repeats_autoscaling
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.steps import Memory, Timers
from rayhelm.state.member import Sizes

# Until the requests have moved and Serve has measured them, it would take the replicas for spare.
_MEASURED_SECONDS = 60


def sizes_in(applications: Sequence[Application]) -> Sizes:
    """As a status tells them."""
    return {app.name: {x.name: x.replicas for x in app.deployments} for app in applications}


def note_sizes(seen: Seen, memory: Memory) -> None:
    """Remembered, since a member that has lost its head no longer tells."""
    memory.sizes = {x.name: memory.sizes[x.name] for x in seen.members if x.name in memory.sizes}
    for member in seen.members:
        if member.record.secured and (state := seen.reading(member).state):
            known = memory.sizes.get(member.name, {})
            memory.sizes[member.name] = {
                name: {key: min(x.answering, x.target) for key, x in app.deployments.items()}
                or known.get(name, {})
                for name, app in state.applications.items()
            }


def sizes_to_take_over(others: Sequence[Draft], memory: Memory) -> Sizes:
    serving = [each.member for each in others if each.member.record.secured]
    seen = (memory.sizes.get(member.name, {}) for member in serving)
    return largest(*seen, *(member.record.sizes for member in serving))


def hold_sizes(goal: Draft, others: Sequence[Draft], memory: Memory, timers: Timers) -> None:
    if goal.record.is_unsized:
        return
    if any(each.member.record.secured for each in others) or goal.record.secured < 100:
        goal.note(sizes=largest(goal.record.sizes, sizes_to_take_over(others, memory)))
    elif goal.record.sizes and timers.seconds("alone", goal.member.name) >= _MEASURED_SECONDS:
        goal.note(sizes={})


def learn_overrides(goal: Draft, deploy: Deploy, seen: Seen) -> None:
    if goal.record.is_on_trial or not deploy.is_applied or deploy.error:
        return
    had_repeated = repeats_autoscaling(goal.record)
    capacity, seconds = goal.member.capacity, seen.serve.drain_seconds
    goal.note(overrides=learnt_overrides(goal.record, deploy.applications, capacity, seconds))
    if goal.record.has_served and repeats_autoscaling(goal.record) and not had_repeated:
        goal.note(surges=True)


def give_up_sizes(goal: Draft, why: str) -> None:
    goal.note(sizes={}, overrides={}, is_unsized=True)
    goal.tell("Unsized", f"{goal.member.name} starts at the size that its config gives: {why}.")
