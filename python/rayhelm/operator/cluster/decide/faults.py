"""Tells a pod that has failed, or is stuck, from one that is only slow."""

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.shared.pod import QUEUED, UNSCHEDULABLE, Fault, Pod


def fatal_fault(pod: Pod, seen: Seen, now: float) -> Fault | None:
    """Return why the pod will never work. A silent GCS is held against no pod."""
    if pod.ended:
        return pod.disrupted or pod.ended
    node = seen.nodes.get(pod.name)
    if node and node.status is RayNodeStatus.DEAD:
        return Fault("NodeDead", "is dead to Ray: its raylet ended or stopped answering")
    if pod.started is None:
        return None
    minutes = seen.target.cluster.spec.join_timeout_minutes
    if pod.is_head:
        late = not pod.came_up and not node and now - pod.started > 60 * minutes
    else:
        waited = now - max(pod.started, seen.ray_since)
        late = seen.ray is not None and not node and waited > 60 * minutes
    if late:
        advice = "See its log, or raise joinTimeoutMinutes"
        return Fault("NeverJoined", f"ran for {minutes:g} minutes without joining Ray. {advice}")
    return None


def stuck_fault(pod: Pod, seen: Seen, memory: Memory, now: float) -> Fault | None:
    """Return why the pod cannot be counted on, although it may yet start."""
    if pod.started is not None:
        return None
    if pod.blocked and not pod.blocked.is_pending:
        return pod.blocked
    spec = seen.target.cluster.spec
    minutes = spec.unschedulable_timeout_minutes
    if pod.blocked and pod.is_queued:
        minutes = minutes if spec.queue_timeout_minutes is None else spec.queue_timeout_minutes
        # No other type can stand in for a head.
        is_late = now - pod.created > 60 * minutes and not pod.is_head
        return (
            Fault(QUEUED, f"{pod.blocked.message}, past queueTimeoutMinutes") if is_late else None
        )
    # Kubernetes counts the time behind a gate as time without a node, and we do not.
    waited = now - max(pod.waiting_since, memory.of(pod.name).admitted or 0)
    if waited <= 60 * minutes:
        return None
    if pod.blocked:
        return Fault(UNSCHEDULABLE, f"found no node: {pod.blocked.message}")
    # However short the wait for a node is set, an image takes time to pull.
    if waited <= 60 * spec.join_timeout_minutes:
        return None
    if pod.scheduled is None:
        return Fault(UNSCHEDULABLE, "found no node: its scheduler has said nothing of it")
    return Fault("NotStarted", "has a node but does not start. See the pod's Events")
