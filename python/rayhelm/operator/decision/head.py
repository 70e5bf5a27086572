"""Keeps one head: replaces a dead one with back-off, and an outdated one when Ray is idle."""

from rayhelm.gcs import RayNodeStatus
from rayhelm.operator.decision.faults import fatal_fault, stuck_fault
from rayhelm.operator.decision.memory import PROVEN_SECONDS, Backoff, Memory
from rayhelm.operator.decision.pod import Fault, Pod
from rayhelm.operator.decision.retirement import is_past_deadline, may_try_drain
from rayhelm.operator.decision.seen import Seen
from rayhelm.operator.decision.steps import Failure, Removal, Steps
from rayhelm.pods import template_hash
from rayhelm.spec.cluster import Cluster

# Time for a job that has just ended to be asked for its outcome, or followed by the next.
_QUIET_SECONDS = 10
_TOKEN_REFUSED = Fault("TokenChanged", "has a token that is no longer the one in the Secret")


def decide_head(cluster: Cluster, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    if memory.head_backoff.template_hash != (wanted := template_hash(cluster, cluster.head)):
        memory.head_backoff = Backoff(wanted)
    heads = {pod.name: pod for pod in seen.pods if pod.is_head}
    head = seen.head
    if memory.head_name and not (head and head.name == memory.head_name):
        fault = _why_lost(heads.get(memory.head_name))
        _record_loss(cluster, memory.head_name, fault, memory, now, steps)
    for pod in heads.values():
        if pod is not head and not pod.deadline:
            why = "it has ended" if pod.ended else "the cluster has an older head"
            steps.removals.append(Removal(pod, "Replaced", why))
    if head is None:
        # Two heads at once would share one Service, and one Redis.
        still_runs = any(not pod.ended and not pod.is_overdue(now) for pod in heads.values())
        may_retry = now >= memory.head_backoff.until
        steps.launch_head = may_retry and not still_runs and not seen.obstacle
        return

    memory.head_name = head.name
    if fatal := _TOKEN_REFUSED if seen.token_refused else fatal_fault(head, seen, now):
        _record_loss(cluster, head.name, fatal, memory, now, steps)
        steps.removals.append(Removal(head, "Replaced", "it has failed", grace_seconds=1))
        return
    steps.head = head
    timers = memory.of(head.name)
    if head.ready:
        timers.joined = timers.joined or now
        if now - timers.joined > PROVEN_SECONDS:
            memory.head_backoff.clear()
    if (stuck := stuck_fault(head, seen, now)) and not timers.has_failed:
        timers.has_failed = True
        steps.failures.append(Failure(head.type_name, head.name, stuck, now, is_head=True))
    if seen.head_must_go:
        _upgrade(head, seen, memory, now, steps)
    else:
        timers.outdated_since = None


def _why_lost(pod: Pod | None) -> Fault:
    if pod and pod.disrupted:
        return pod.disrupted
    if pod and pod.ended and not pod.deadline:
        return pod.ended
    return Fault("Deleted", "was deleted")


def _record_loss(
    cluster: Cluster, name: str, fault: Fault, memory: Memory, now: float, steps: Steps
) -> None:
    steps.failures.append(Failure(cluster.head.name, name, fault, now, is_head=True))
    memory.head_name = None
    memory.head_restarts += 1
    memory.head_backoff.fail(fault, now, first_seconds=1)
    if memory.head_backoff.count == 1:
        memory.head_backoff.until = now


def _upgrade(head: Pod, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    node = seen.nodes.get(head.name)
    if not head.template_hash:
        steps.removals.append(Removal(head, "Outdated", "Ray 1.x's operator made it"))
    elif not head.came_up and seen.ray is None:
        why = "its spec changed before it came up"
        steps.removals.append(Removal(head, "Outdated", why, only_if_unchanged=True))
    elif is_past_deadline(head, seen, memory, now):
        steps.removals.append(Removal(head, "Deadline", "upgrade.deadlineMinutes has passed"))
    elif seen.activity or seen.running_jobs != 0 or node is None:
        jobs = f"{seen.running_jobs} running job(s) or client session(s) to end"
        other = jobs if seen.running_jobs else "the GCS to answer"
        steps.outdated[head.name] = seen.activity or other
        if seen.ray:
            memory.last_active = now
        return
    elif now - memory.last_active < _QUIET_SECONDS:
        steps.outdated[head.name] = f"{_QUIET_SECONDS} quiet seconds"
        return
    else:
        steps.outdated[head.name] = "the workers to drain"
        # Workers go first: only a drain proves that they hold nothing.
        others = (other for other in seen.nodes.values() if other.pod_name != head.name)
        ours = {pod.name for pod in seen.pods if pod.is_live}
        workers_remain = any(n.status is RayNodeStatus.IDLE and n.pod_name in ours for n in others)
        if not workers_remain and may_try_drain(head, node, memory, now):
            why = "its spec changed, and the cluster is idle"
            steps.removals.append(Removal(head, "Outdated", why, drain=node.node_id))
    steps.head_is_leaving = True
