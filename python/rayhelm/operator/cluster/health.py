"""Tells a pod that has failed, or is stuck, from one that is only slow."""

from collections.abc import Mapping
from dataclasses import dataclass

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.per_pod import forget_all_but
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.faults import QUEUED, UNSCHEDULABLE, Fault
from rayhelm.state.pod import Pod


@dataclass(frozen=True)
class Failure:
    """A fault that is news, and so becomes an Event."""

    type_name: str
    pod_name: str | None
    fault: Fault
    is_head: bool = False


@dataclass(frozen=True)
class Health:
    fatal: Mapping[str, Fault]
    """Why each of these pods will never work. A silent GCS is held against none."""
    stuck: Mapping[str, Fault]
    """Why each of these cannot be counted on, although it may yet start."""


def diagnose(seen: Seen, admissions: dict[str, float | None]) -> Health:
    """No field says when a queue admitted a pod. So `admissions` has when we saw that it had."""
    forget_all_but(seen.names, admissions)
    unstarted = [pod for pod in seen.all_pods if pod.started is None]
    for pod in (each for each in unstarted if each.scheduled is None):
        if pod.is_queued:
            admissions.setdefault(pod.name, None)
        elif (pod.queue or pod.name in admissions) and admissions.get(pod.name) is None:
            admissions[pod.name] = seen.now
    stuck = ((pod, _why_stuck(pod, admissions.get(pod.name) or 0, seen)) for pod in unstarted)
    return Health(
        fatal={pod.name: fault for pod in seen.pods if (fault := _why_failed(pod, seen))},
        stuck={pod.name: fault for pod, fault in stuck if fault},
    )


def _why_failed(pod: Pod, seen: Seen) -> Fault | None:
    if pod.ended:
        return pod.disrupted or pod.ended
    has_lost_claim = seen.cluster.volume and seen.claim and seen.claim.is_lost
    if has_lost_claim and pod.is_head and not pod.started:
        # Its session is that claim's, so it must not start on the next.
        return Fault("ClaimDeleted", "had not started when its claim was deleted")
    node = seen.nodes.get(pod.name)
    if node and node.status is RayNodeStatus.DEAD:
        return Fault("NodeDead", "is dead to Ray: its raylet ended or stopped answering")
    if node or pod.started is None or (pod.came_up if pod.is_head else seen.ray is None):
        return None
    minutes = seen.cluster.spec.join_timeout_minutes
    if seen.now - max(pod.started, 0 if pod.is_head else seen.ray_since) > 60 * minutes:
        advice = "See its log, or raise joinTimeoutMinutes"
        return Fault("NeverJoined", f"ran for {minutes:g} minutes without joining Ray. {advice}")
    return None


def _why_stuck(pod: Pod, admitted: float, seen: Seen) -> Fault | None:
    if pod.blocked and not pod.blocked.is_pending:
        return pod.blocked
    spec = seen.cluster.spec
    minutes = spec.unschedulable_timeout_minutes
    if pod.blocked and pod.is_queued:
        minutes = minutes if spec.queue_timeout_minutes is None else spec.queue_timeout_minutes
        # No other type can stand in for a head.
        if pod.is_head or seen.now - pod.created <= 60 * minutes:
            return None
        return Fault(QUEUED, f"{pod.blocked.message}, past queueTimeoutMinutes")
    # Kubernetes counts the time behind a gate as time without a node, and we do not.
    waited = seen.now - max(pod.waiting_since, admitted)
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
