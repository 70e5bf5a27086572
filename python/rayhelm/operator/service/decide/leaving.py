"""Removes the members that serve no more, once their requests and their jobs have ended."""

from collections.abc import Sequence

from rayhelm.operator.service.decide.draft import Draft
from rayhelm.operator.service.decide.seen import Seen, Work
from rayhelm.operator.service.decide.steps import Steps, Timers
from rayhelm.operator.service.decide.upkeep import selected_member
from rayhelm.operator.shared.activity import CLOSED_SECONDS, UNKNOWN, Unknown
from rayhelm.state.member import Member
from rayhelm.state.pod import live_head

# Time for whoever follows a job to read its end and its log.
_FOLLOWED_SECONDS = 15


def remove_idle(others: Sequence[Draft], seen: Seen, timers: Timers, steps: Steps) -> Member | None:
    """Return the member that needs the head Service, through which its jobs are followed."""
    followed = []
    minutes = seen.service.spec.upgrade.deadline_minutes
    for draft in others:
        member, record = draft.member, draft.member.record
        is_out = not record.secured and not any(pod.serves for pod in seen.pods_of(member))
        waited = timers.seconds("out", member.name) if is_out else 0
        is_drained = is_out and (not record.has_served or waited >= seen.serve.drain_seconds)
        is_due = is_drained and minutes is not None and waited >= 60 * minutes
        work = _work_on(member, seen, timers.now)
        is_selected = member.name == selected_member(seen)
        closed_at = timers.now - (0 if is_selected else timers.seconds("closed", member.name))
        if work is UNKNOWN:
            keeper, is_fresh, is_followed = _why_unknown(member), False, is_selected
        else:
            keeper = work.activity.keeps_member()
            is_fresh = work.asked > closed_at + CLOSED_SECONDS
            had_job = work.asked - work.job_seen < _FOLLOWED_SECONDS
            is_followed = bool(work.activity.use.jobs) or (is_selected and had_job)
        if member is steps.fallback:
            keeper, is_due = keeper or "the new version to run all its replicas", False
        if is_due or (is_drained and is_fresh and not keeper):
            why = "its requests have ended" if record.has_served else "it is not to serve"
            steps.deletions.append((member.resource, why))
            continue
        if is_followed:
            followed.append(member)
        if is_drained and keeper:
            draft.capacity, steps.kept[member.name] = 0, keeper
    return next(iter(followed), None)


def active_member(seen: Seen, steps: Steps) -> Member | None:
    """The one behind the head Service, if no job needs that."""
    usable = [each for each in seen.members if each.record.secured and not each.record.is_lost]
    with_head = [each for each in usable if live_head(seen.pods_of(each))]
    return max(with_head, key=lambda each: each.record.completed, default=steps.goal)


def _work_on(member: Member, seen: Seen, now: float) -> Work | Unknown:
    pods = seen.pods_of(member)
    if (head := live_head(pods)) and head.came_up:
        return seen.work.get(member.name, UNKNOWN)
    # With the head's state kept, a job whose entrypoint runs on a worker may outlive the head.
    has_workers = any(pod.is_running_worker for pod in pods)
    return UNKNOWN if member.keeps_head_state and has_workers else Work(asked=now)


def _why_unknown(member: Member) -> str | None:
    return (
        "its head to say whether jobs run there. To end them unasked, run "
        f"`kubectl delete rayclusters.cluster.ray.io {member.name}`"
    )
