"""Keeps one head, and replaces a dead one with back-off."""

from dataclasses import replace

from rayhelm.api.cluster import Cluster
from rayhelm.operator.cluster.decide.faults import fatal_fault, stuck_fault
from rayhelm.operator.cluster.decide.head_upgrade import decide_image_checks, decide_upgrade
from rayhelm.operator.cluster.decide.memory import PROVEN_SECONDS, Backoff, Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Failure, Removal, Steps
from rayhelm.operator.shared.pod import Fault, Pod


def decide_head(cluster: Cluster, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    if memory.head_backoff.template_hash != seen.target.head_hash:
        memory.head_backoff = Backoff(seen.target.head_hash)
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
        must_wait = any(_is_in_the_way(pod, memory, now) for pod in heads.values())
        may_start = now >= memory.head_backoff.until and steps.is_in_order and not steps.obstacle
        # A new head would know nothing of them, so the RayService starts a whole new cluster.
        steps.launch_head = may_start and not must_wait and not seen.survivors
        steps.session = memory.session if cluster.spec.fault_tolerance.redis else ""
    elif head.uid:
        _decide_existing(cluster, head, seen, memory, now, steps)
    decide_image_checks(seen, memory, now, steps)


def _is_in_the_way(old_head: Pod, memory: Memory, now: float) -> bool:
    if old_head.ended:
        # Scripts find the head by its label. But a deletion that fails must stop no healing.
        return not (old_head.deadline or memory.of(old_head.name).delete_tries)
    # Two heads at once would share one Service, and one Redis.
    return not old_head.is_overdue(now)


def _decide_existing(
    cluster: Cluster, head: Pod, seen: Seen, memory: Memory, now: float, steps: Steps
) -> None:
    timers, backoff = memory.of(head.name), memory.head_backoff
    if backoff.fault and backoff.fault.is_of_creation:
        memory.head_backoff = Backoff(backoff.template_hash)
    fatal = fatal_fault(head, seen, now)
    if fatal or timers.is_condemned:
        if fatal and not timers.is_condemned and head.name not in seen.drained:
            _record_loss(cluster, head.name, fatal, memory, now, steps)
        memory.head_name = None
        memory.update(head.name, is_condemned=True)
        steps.removals.append(Removal(head, "Replaced", "it has ended", grace_seconds=1))
        return
    steps.head, memory.head_name = head, head.name
    if head.ready:
        memory.update(head.name, joined=timers.joined or now)
        if timers.joined and now - timers.joined > PROVEN_SECONDS and backoff.fault:
            memory.head_backoff = Backoff(backoff.template_hash)
    if (stuck := stuck_fault(head, seen, memory, now)) and timers.failed_at is None:
        memory.update(head.name, failed_at=now)
        steps.failures.append(Failure(head.type_name, head.name, stuck, now, is_head=True))
    if not seen.head_is_outdated:
        memory.update(head.name, outdated_since=None, was_current=True)
    if head.name in seen.removing:
        steps.head_is_leaving = True
    elif seen.head_must_go:
        decide_upgrade(head, seen, memory, now, steps)
    elif seen.head_is_up:
        memory.replacing_since, memory.reopened = None, 0


def _why_lost(pod: Pod | None) -> Fault:
    if pod and pod.disrupted:
        return pod.disrupted
    if pod and pod.ended and not pod.deadline:
        return pod.ended
    return Fault("Deleted", "was deleted")


def _record_loss(
    cluster: Cluster, name: str, fault: Fault, memory: Memory, now: float, steps: Steps
) -> None:
    memory.head_name = None
    if name == memory.head_dismissed:
        return
    steps.failures.append(Failure(cluster.head.name, name, fault, now, is_head=True))
    memory.head_restarts += 1
    backoff = memory.head_backoff.failed(fault, now, first_seconds=1)
    memory.head_backoff = replace(backoff, until=now) if backoff.count == 1 else backoff
