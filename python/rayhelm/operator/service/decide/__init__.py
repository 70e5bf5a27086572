"""What to do about one RayService, given what was seen of it. No I/O and no clock."""

from dataclasses import replace

from rayhelm.operator.service.decide.config import Deploy
from rayhelm.operator.service.decide.leaving import active_member, remove_idle
from rayhelm.operator.service.decide.rollout import Rollouts
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.steps import Memory, Steps, Timers
from rayhelm.operator.service.decide.takeover import note_sizes
from rayhelm.operator.service.decide.traffic import decide_traffic
from rayhelm.operator.service.decide.upkeep import decide_upkeep, taken_name
from rayhelm.state.member import Member

_RESEND_SECONDS = 5
# Serve never tries a failed import again by itself, and a package index can come back.
_RETRY_FAILED_SECONDS = 60


def decide(seen: Seen, before: Memory, now: float) -> tuple[Steps, Memory]:
    """Return the next steps, and what the next decision should remember."""
    steps = Steps(obstacle=seen.obstacle or taken_name(seen))
    memory = _carried_over(seen, before)
    if seen.service.spec.suspend:
        steps.deletions += [(each.resource, "the service is suspended") for each in seen.members]
        memory.step_began = None
    else:
        _decide_members(seen, memory, Timers(before, memory, now), steps)
    decide_upkeep(seen, memory, steps)
    memory.is_settled = len(seen.members) == 1 and steps.rollout is None
    return steps, memory


def _carried_over(seen: Seen, before: Memory) -> Memory:
    names = {member.name for member in seen.members}
    serials = (member.record.serial for member in seen.members)
    memory = replace(
        before,
        clusters_made=max([before.clusters_made, *serials]),
        since={},
        sent={name: sent for name, sent in before.sent.items() if name in names},
        settled={**before.settled, **seen.applied.settled},
    )
    wanted = seen.generation, seen.wanted.code
    if wanted != (before.generation, before.code) and not seen.invalid:
        memory.generation, memory.code = wanted
        memory.step_began = memory.failure = None
    return memory


def _decide_members(seen: Seen, memory: Memory, timers: Timers, steps: Steps) -> None:
    note_sizes(seen, memory)
    rollouts = Rollouts(seen, memory, timers, steps)
    rollouts.advance()
    steps.active = remove_idle(rollouts.others, seen, timers, steps) or active_member(seen, steps)
    decide_traffic(seen, steps)
    leaving = {resource["metadata"]["name"] for resource, _ in steps.deletions}
    for draft in rollouts.drafts:
        member = draft.member
        if member.name in leaving:
            continue
        if write := draft.write():
            steps.writes.append(write)
        elif not member.record.is_lost or (member.record.config and not member.capacity):
            _send(member, rollouts.deploys[member.name], memory, timers, steps)


def _send(member: Member, deploy: Deploy, memory: Memory, timers: Timers, steps: Steps) -> None:
    reading = deploy.reading
    if reading.state is None or reading.is_sending or (deploy.is_applied and not deploy.error):
        return
    last_id, sent = memory.sent.get(member.name, ("", 0.0))
    pause = _RETRY_FAILED_SECONDS if deploy.error else _RESEND_SECONDS
    if deploy.error and timers.seconds("failing", member.name, deploy.id) < pause:
        return
    if last_id != deploy.id or timers.now - sent >= pause:
        steps.deploy[member.name] = deploy.body
        memory.sent[member.name] = deploy.id, timers.now
