"""Replaces a head that must go: once the next is known to start, and Ray is idle."""

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.decide.faults import stuck_fault
from rayhelm.operator.cluster.decide.memory import FIRST_RETRY_SECONDS, Backoff, Memory
from rayhelm.operator.cluster.decide.retirement import is_past_deadline, may_try_drain
from rayhelm.operator.cluster.decide.seen import Seen, activity_text, busy_node
from rayhelm.operator.cluster.decide.steps import Failure, Removal, Steps
from rayhelm.operator.shared.pod import REFUSED, Fault, Pod

# Time for a job that has just ended to be asked for its outcome, or followed by the next.
_QUIET_SECONDS = 10
# Time for every node to learn that the Service has turned away, and for a submitted job to show.
_CLOSED_SECONDS = 5
# Bounded, since a monitor that polls the dashboard would put it off for ever.
_MOST_REOPENINGS = 2


def decide_upgrade(head: Pod, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    replacing_since, memory.replacing_since = memory.replacing_since, None
    if seen.invalid:
        steps.outdated[head.name] = "a valid spec"
        return
    if not head.template_hash:
        _dismiss(Removal(head, "Outdated", "Ray 1.x's operator made it"), memory, steps)
        return
    if not head.came_up and seen.ray is None:
        why = "its spec changed before it came up"
        _dismiss(Removal(head, "Outdated", why, only_if_unchanged=True), memory, steps)
        return
    is_due = seen.head_is_outdated and is_past_deadline(head, seen, memory, now)
    work = _work_in_the_way(seen, memory)
    if (work and seen.ray) or _is_put_off(seen, memory, now):
        memory.last_active = now
    node = seen.nodes.get(head.name)
    if doubt := _doubt_about_next_head(is_due, seen, memory, now, steps):
        # What only a person can mend comes first.
        steps.outdated[head.name] = doubt if memory.trial_backoff.fault else work or doubt
    elif is_due:
        _dismiss(Removal(head, "Deadline", "upgrade.deadlineMinutes has passed"), memory, steps)
    elif work or node is None:
        steps.outdated[head.name] = work or "the GCS to answer"
    elif now - memory.last_active < _QUIET_SECONDS:
        steps.outdated[head.name] = f"{_QUIET_SECONDS} quiet seconds"
    else:
        steps.outdated[head.name], steps.head_is_leaving = "the workers to drain", True
        # Workers go first: only a drain proves that they hold nothing.
        others = (seen.nodes.get(pod.name) for pod in seen.pods if pod.is_live and not pod.is_head)
        workers_remain = any(each and each.status is RayNodeStatus.IDLE for each in others)
        if workers_remain:
            return
        steps.outdated[head.name] = "its Service to turn away from it"
        memory.replacing_since = replacing_since or now
        is_closed = now - (memory.closed_since or now) >= _CLOSED_SECONDS
        if is_closed and may_try_drain(head, node, memory, now):
            why = f"{_cause(seen)}, and the cluster is idle"
            _dismiss(Removal(head, "Outdated", why, drain=node.node_id), memory, steps)


def decide_image_checks(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """Remove the checks that have served, and those that failed when it is time for another."""
    for pod in seen.image_checks:
        if pod.deadline:
            continue
        if pod.template_hash != seen.target.image_check or pod is not _current_check(seen):
            steps.removals.append(Removal(pod, "Checked", "no head waits for its image check"))
        elif pod.ended and not pod.has_succeeded and now >= memory.trial_backoff.until:
            steps.removals.append(Removal(pod, "Checked", "the image is checked again"))


def _is_put_off(seen: Seen, memory: Memory, now: float) -> bool:
    """A client that comes just after the closing may have uploaded its job's files to this head."""
    is_early = memory.closed_since is not None and now - memory.closed_since < _CLOSED_SECONDS
    if is_early and "asked" in seen.waker_states.values() and memory.reopened < _MOST_REOPENINGS:
        memory.reopened += 1
        return True
    return False


def _cause(seen: Seen) -> str:
    if seen.target.head_is_outdated:
        return "its spec changed"
    return "its token changed" if seen.token_changed else "its dashboard is gone"


def _dismiss(removal: Removal, memory: Memory, steps: Steps) -> None:
    steps.removals.append(removal)
    steps.head_is_leaving = True
    memory.head_dismissed = removal.pod.name


def _work_in_the_way(seen: Seen, memory: Memory) -> str | None:
    if seen.token_is_lost:
        return "its old token, or its deletion: without the token, nobody can tell if it is idle"
    if seen.ray is None:
        return "the GCS to answer"
    if busy := busy_node(seen.ray):
        return f"work to end on {busy.pod_name or busy.ip}{activity_text(busy)}"
    if not memory.cannot_run.issuperset((*seen.ray.demand.tasks, *seen.ray.demand.gangs)):
        return "waiting work to run"
    if seen.running_jobs is None:
        return "the GCS to answer"
    jobs = seen.running_jobs
    return f"{jobs} running job(s) or client session(s) to end" if jobs else None


def _doubt_about_next_head(
    is_due: bool, seen: Seen, memory: Memory, now: float, steps: Steps
) -> str | None:
    """Return what has yet to show that a head of the new spec can run."""
    target = seen.target
    if not target.head_is_outdated:
        return None
    if memory.trial_backoff.template_hash != target.head_hash:
        memory.trial_backoff = Backoff(target.head_hash)
    may_try = now >= memory.trial_backoff.until
    if memory.rehearsed != target.head_hash:
        steps.rehearse_head = may_try
        return _with_cause("a spec whose head Kubernetes accepts", memory)
    if not target.image_check:
        return None
    check = _current_check(seen)
    if check is None:
        fault = memory.trial_backoff.fault
        steps.check_image = may_try
        steps.check_at_full_size = fault is not None and fault.reason == REFUSED
    elif check.has_succeeded:
        return None
    elif check.blocked and check.is_queued and not is_due:
        return f"the new image to start: its check {check.blocked.message}"
    elif memory.of(check.name).failed_at is None and (
        fault := check.ended or stuck_fault(check, seen, memory, now)
    ):
        fault = Fault(fault.reason, f"was not started, since its image check {fault.message}")
        memory.update(check.name, failed_at=now)
        memory.trial_backoff = memory.trial_backoff.failed(fault, now, 6 * FIRST_RETRY_SECONDS)
        steps.failures.append(Failure(target.cluster.head.name, None, fault, now, is_head=True))
    fault = memory.trial_backoff.fault
    if is_due and fault and fault.is_lack_of_room:
        # The old head may be what takes the room.
        return None
    return _with_cause("the new image to start", memory)


def _with_cause(waits_for: str, memory: Memory) -> str:
    fault = memory.trial_backoff.fault
    return f"{waits_for}: the new head {fault.message.splitlines()[0]}" if fault else waits_for


def _current_check(seen: Seen) -> Pod | None:
    wanted = seen.target.image_check
    checks = (pod for pod in seen.image_checks if pod.template_hash == wanted and not pod.deadline)
    return min(checks, key=lambda pod: (pod.created, pod.name), default=None)
