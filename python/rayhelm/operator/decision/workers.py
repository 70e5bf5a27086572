"""Sorts the workers: the failed and the stranded go, the outdated retire, and the rest scale."""

from rayhelm.gcs import RayNodeStatus
from rayhelm.operator.decision.faults import fatal_fault, stuck_fault
from rayhelm.operator.decision.memory import PROVEN_SECONDS, Memory
from rayhelm.operator.decision.pod import UNSCHEDULABLE, Fault, Pod
from rayhelm.operator.decision.retirement import retire
from rayhelm.operator.decision.scaling import scale
from rayhelm.operator.decision.seen import Seen
from rayhelm.operator.decision.steps import Failure, Removal, Steps

FIRST_RETRY_SECONDS = 5


def decide_workers(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    workers = [pod for pod in seen.pods if not pod.is_head and not pod.is_overdue(now)]
    # Only workers of this session can join the head, or the one that takes over from Redis.
    session = steps.head.session if steps.head else seen.target.lasting_session
    sound: list[Pod] = []
    stuck: dict[str, Fault] = {}
    for pod in workers:
        node = seen.nodes.get(pod.name)
        if pod.deadline:
            continue
        if not session or pod.session != session:
            steps.removals.append(Removal(pod, "Stranded", "its head is gone", grace_seconds=1))
        elif fault := fatal_fault(pod, seen, now):
            _record_failure(pod, fault, seen, memory, now, steps)
            steps.removals.append(Removal(pod, "Replaced", "it has failed", grace_seconds=1))
        elif not (node and node.status is RayNodeStatus.DRAINING):
            sound.append(pod)
            if node:
                _record_joined(pod, seen, memory, now, steps)
                continue
            memory.of(pod.name).seen_starting = True
            if fault := stuck_fault(pod, seen, now):
                stuck[pod.name] = fault
                _record_failure(pod, fault, seen, memory, now, steps)

    retire(sound, seen, memory, now, steps)
    retired = {removal.pod.name for removal in steps.removals}
    staying = {pod.name: pod for pod in sound if pod.name not in retired}
    leaving = [pod for pod in workers if pod.name not in staying]
    _mark_unavailable(staying, stuck, seen, memory, now, steps)
    if steps.head and seen.ray and not steps.head_is_leaving:
        scale(list(staying.values()), leaving, stuck, seen, memory, now, steps)

    for pod in leaving:
        steps.counts[pod.type_name, "draining"] += 1
    for pod in staying.values():
        has_joined = pod.name in seen.nodes or memory.of(pod.name).joined is not None
        steps.counts[pod.type_name, "ready" if has_joined else "starting"] += 1
        steps.counts[pod.type_name, "outdated"] += pod.name in steps.outdated
        if not has_joined:
            steps.starting.append(pod)


def _record_joined(pod: Pod, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    timers = memory.of(pod.name)
    is_current = seen.target.hashes.get(pod.type_name) == pod.template_hash
    if timers.joined is None:
        timers.joined, timers.has_failed = now, False
        if timers.seen_starting:
            steps.joined.append(pod)
        if is_current:
            node = seen.nodes[pod.name]
            memory.delivered[pod.template_hash] = node.total, node.labels
    if is_current:
        backoff = memory.backoff(pod.type_name, pod.template_hash)
        if backoff.fault and timers.joined > backoff.failed_at:
            # A type that crashes soon after joining must go on backing off.
            is_proven = now - timers.joined > PROVEN_SECONDS
            if is_proven or backoff.fault.reason == UNSCHEDULABLE:
                backoff.clear()


def _record_failure(
    pod: Pod, fault: Fault, seen: Seen, memory: Memory, now: float, steps: Steps
) -> None:
    timers = memory.of(pod.name)
    if timers.has_failed and not pod.ended:
        return
    timers.has_failed = True
    steps.failures.append(Failure(pod.type_name, pod.name, fault, now))
    had_worked = timers.joined is not None and now - timers.joined > PROVEN_SECONDS
    if not had_worked and seen.target.hashes.get(pod.type_name) == pod.template_hash:
        memory.backoff(pod.type_name, pod.template_hash).fail(fault, now, FIRST_RETRY_SECONDS)


def _mark_unavailable(
    staying: dict[str, Pod],
    stuck: dict[str, Fault],
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> None:
    still_stuck = {staying[name].type_name: f for name, f in stuck.items() if name in staying}
    for name, template_hash in seen.target.hashes.items():
        backoff = memory.backoff(name, template_hash)
        fault = still_stuck.get(name) or (backoff.fault if now < backoff.until else None)
        if seen.token_changed:
            fault = Fault("TokenChanged", "a new pod would get a token that the head refuses")
        if fault := seen.obstacle or fault:
            steps.unavailable[name] = fault
