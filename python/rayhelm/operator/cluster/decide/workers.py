"""Sorts the workers: the failed and the stranded go, the outdated retire, and the rest scale."""

from dataclasses import replace

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.decide.faults import fatal_fault, stuck_fault
from rayhelm.operator.cluster.decide.groups import (
    half_made,
    remove_only_whole,
    without_broken_groups,
)
from rayhelm.operator.cluster.decide.handover import stand_aside
from rayhelm.operator.cluster.decide.memory import (
    FIRST_RETRY_SECONDS,
    PROVEN_SECONDS,
    Backoff,
    Memory,
)
from rayhelm.operator.cluster.decide.retirement import may_remove, retire
from rayhelm.operator.cluster.decide.rollout import roll
from rayhelm.operator.cluster.decide.scaling import scale
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Failure, Removal, Steps
from rayhelm.operator.shared.pod import CREATE_FAILED, PREEMPTED, QUEUED, Fault, Pod

# Until then work waits for its own type, so that one failed call starts no costlier pod.
_TRANSIENT_FAILURES = 3
_FAULTS_OF_A_MISFIT = ("VersionMismatch", "SetupFailed", "StartFailed", "NeverJoined")


def decide_workers(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    if not seen.target.head_is_outdated:
        memory.misfits = frozenset()
    workers, sound, stuck = _sort(seen, memory, now, steps)
    sound = _whole(sound, stuck, seen, memory, now, steps)
    due = retire(sound, seen, memory, now, steps)
    _mark_unavailable(sound, stuck, seen, memory, now, steps)
    may_launch = steps.head and seen.ray and not steps.head_is_leaving
    if may_launch:
        roll(due, workers, stuck, seen, memory, steps)
    else:
        steps.outdated |= {pod.name: f"the head; {why}" for pod, why in due.items()}
    remove_only_whole(sound, seen, memory, now, steps)
    retired = {removal.pod.name for removal in steps.removals} | set(seen.removing)
    staying = {pod.name: pod for pod in sound if pod.name not in retired}
    leaving = [pod for pod in workers if pod.name not in staying]
    if may_launch:
        scale(list(staying.values()), leaving, stuck, seen, memory, now, steps)
        remove_only_whole(list(staying.values()), seen, memory, now, steps)
    _hold_back_launches(seen, memory, now, steps)
    _count(list(staying.values()), leaving, seen, memory, steps)


def _sort(
    seen: Seen, memory: Memory, now: float, steps: Steps
) -> tuple[list[Pod], list[Pod], dict[str, Fault]]:
    """Return the workers that count toward the limits, those that can work, and the stuck."""
    # Only workers of this session can join the head, or the one that takes over from Redis.
    is_lasting = seen.target.cluster.spec.fault_tolerance.redis is not None
    session = steps.head.session if steps.head else memory.session if is_lasting else ""
    workers, sound, stuck = [], [], {}
    survivors = set() if steps.head else {pod.name for pod in seen.survivors}
    for pod in seen.pods:
        if pod.is_head or pod.is_overdue(now) or pod.name in survivors:
            continue
        timers, node = memory.of(pod.name), seen.nodes.get(pod.name)
        # One that has ended uses nothing, and might hold its slot for ever.
        if not (pod.ended and timers.undeletable):
            workers.append(pod)
        if pod.deadline:
            continue
        if not session or pod.session != session:
            steps.removals.append(Removal(pod, "Stranded", "its head is gone", grace_seconds=1))
        elif timers.is_condemned or _was_drained(pod, seen):
            steps.removals.append(Removal(pod, "Replaced", "it has left Ray", grace_seconds=1))
        elif fault := fatal_fault(pod, seen, now):
            if pod.name not in seen.removing:
                _record_failure(pod, fault, seen, memory, now, steps)
                memory.update(pod.name, is_condemned=True)
            steps.removals.append(Removal(pod, "Replaced", "it has failed", grace_seconds=1))
        elif node is None:
            sound.append(pod)
            memory.update(pod.name, seen_starting=True)
            if fault := stuck_fault(pod, seen, memory, now):
                stuck[pod.name] = fault
                if not (timers.is_probe and fault.is_pending):
                    _record_failure(pod, fault, seen, memory, now, steps)
        elif node.status is not RayNodeStatus.DRAINING:
            sound.append(pod)
            _record_joined(pod, seen, memory, now, steps)
    return workers, sound, stuck


def _whole(
    sound: list[Pod], stuck: dict[str, Fault], seen: Seen, memory: Memory, now: float, steps: Steps
) -> list[Pod]:
    """Leave out the groups that are no longer whole, or will not be in time."""
    rolled_back = set()
    for hosts, late, fault in half_made(sound, stuck, seen, now):
        rolled_back.add(late.group)
        if not memory.of(late.name).is_rolled_back:
            memory.update(late.name, failed_at=None, is_rolled_back=True)
            _record_failure(late, fault, seen, memory, now, steps)
        if all(may_remove(pod, seen, memory, now) for pod in hosts):
            removal = Removal(late, "RolledBack", "its group did not start whole", with_group=True)
            steps.removals += [replace(removal, pod=p, only_if_unchanged=p is late) for p in hosts]
    sound = [pod for pod in sound if pod.group not in rolled_back]
    return without_broken_groups(sound, seen, memory, now, steps)


def _was_drained(pod: Pod, seen: Seen) -> bool:
    """Also by an operator before us. A pod can end before Ray has said why its node died."""
    if pod.name in seen.drained:
        return True
    if not pod.has_succeeded or pod.disrupted:
        return False
    node = seen.nodes.get(pod.name)
    return seen.ray is None or (node is not None and node.status is not RayNodeStatus.DEAD)


def _record_joined(pod: Pod, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    timers = memory.of(pod.name)
    is_current = seen.target.hashes.get(pod.type_name) == pod.template_hash
    joined = timers.joined or now
    if timers.joined is None:
        memory.update(pod.name, joined=now, failed_at=None)
        if timers.seen_starting:
            steps.joined.append(pod)
        # A pod that we did not see start may be from before its accelerators were told to Ray.
        if is_current and (
            timers.seen_starting
            or not seen.target.cluster.workers[pod.type_name].found_accelerators
        ):
            node = seen.nodes[pod.name]
            memory.delivered[pod.template_hash] = node.total, node.labels
    backoff = memory.backoffs.get(pod.type_name)
    if is_current and backoff and backoff.fault and joined > backoff.failed_at:
        # A type that crashes soon after joining must go on backing off.
        is_mended = backoff.fault.is_pending or backoff.fault.reason == CREATE_FAILED
        if is_mended or now - joined > PROVEN_SECONDS:
            memory.backoffs[pod.type_name] = Backoff(pod.template_hash)
        elif backoff.count > 1 and not backoff.fault.is_of_creation:
            steps.counts[pod.type_name, "unproven"] += 1


def _record_failure(
    pod: Pod, fault: Fault, seen: Seen, memory: Memory, now: float, steps: Steps
) -> None:
    timers = memory.of(pod.name)
    if (timers.failed_at is not None and not pod.ended) or fault.reason == PREEMPTED:
        return
    memory.update(pod.name, failed_at=now)
    # A long queue is no failure, but the type is passed over for a while all the same.
    if fault.reason != QUEUED:
        steps.failures.append(Failure(pod.type_name, pod.name, fault, now))
    had_worked = timers.joined is not None and now - timers.joined > PROVEN_SECONDS
    if not had_worked and seen.target.hashes.get(pod.type_name) == pod.template_hash:
        backoff = memory.backoff(pod.type_name, pod.template_hash)
        memory.backoffs[pod.type_name] = backoff.failed(fault, now, FIRST_RETRY_SECONDS)
        if seen.target.head_is_outdated and fault.reason in _FAULTS_OF_A_MISFIT:
            memory.misfits |= {pod.template_hash}


def _mark_unavailable(
    sound: list[Pod],
    stuck: dict[str, Fault],
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> None:
    hashes = seen.target.hashes
    still_stuck = {
        pod.type_name: stuck[pod.name]
        for pod in sound
        if pod.name in stuck and hashes.get(pod.type_name) == pod.template_hash
    }
    memory.backoffs = {name: memory.backoff(name, template) for name, template in hashes.items()}
    for name, backoff in memory.backoffs.items():
        fault = backoff.fault if now < backoff.until else None
        if fault and fault.reason == CREATE_FAILED and backoff.count < _TRANSIENT_FAILURES:
            fault = None
        fault = still_stuck.get(name) or fault
        if seen.token_changed:
            fault = Fault("TokenChanged", "a new pod would get a token that the head refuses")
        if fault := steps.obstacle or fault:
            steps.unavailable[name] = fault
    stand_aside(seen, memory, now, steps)


def _hold_back_launches(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """For a moment, where the work is not to go to another type."""

    def may_launch(name: str) -> bool:
        backoff = memory.backoffs[name]
        is_shunned = backoff.fault is not None and backoff.fault.is_pending
        return not seen.lacks_secret and (now >= backoff.until or is_shunned)

    steps.launch = {name: count for name, count in steps.launch.items() if may_launch(name)}
    steps.replacements = {old: name for old, name in steps.replacements.items() if may_launch(name)}


def _count(
    staying: list[Pod], leaving: list[Pod], seen: Seen, memory: Memory, steps: Steps
) -> None:
    for pod in leaving:
        # Ray may yet refuse, and a worker that it keeps should not flicker.
        is_asked = pod.is_live and bool(memory.of(pod.name).owns)
        steps.counts[pod.type_name, "ready" if is_asked else "draining"] += bool(pod.uid)
    for pod in (*staying, *leaving):
        if pod.is_live and (owns := memory.of(pod.name).owns):
            steps.kept[pod.name] = f"its processes own {owns}, which would die with it"
    for pod in staying:
        if not pod.uid:
            continue
        has_joined = pod.name in seen.nodes or memory.of(pod.name).joined is not None
        steps.counts[pod.type_name, "ready" if has_joined else "starting"] += 1
        if pod.name in steps.outdated:
            steps.counts[pod.type_name, "outdated"] += 1
        if not has_joined:
            steps.starting.append(pod)
