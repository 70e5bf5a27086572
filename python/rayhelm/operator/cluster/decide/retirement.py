"""Removes workers that the spec no longer allows, without losing their work."""

import math
from collections import Counter
from collections.abc import Sequence

from rayhelm.api import labels
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.metadata import needs_old_spec
from rayhelm.operator.cluster.decide.seen import Seen, activity_text
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.shared.pod import Pod, noted_outdated_since, outdated_note


def retire(
    workers: Sequence[Pod], seen: Seen, memory: Memory, now: float, steps: Steps
) -> dict[Pod, str]:
    """Return the busy workers whose deadline has passed, with why each must go."""
    unwanted = {pod.name: why for pod in workers if (why := why_outdated(pod, seen))}
    current = [pod for pod in workers if pod.name not in unwanted]
    unwanted |= _with_groups(_above_limits(current, seen), current, "maxWorkers was lowered")
    if (max_cost := seen.target.cluster.spec.max_cost) is not None:
        current = [pod for pod in current if pod.name not in unwanted]
        costly = _above_cost(current, max_cost, seen)
        unwanted |= _with_groups(costly, current, "the cost is above maxCost")
    due = {}
    for pod in workers:
        why, node, timers = unwanted.get(pod.name), seen.nodes.get(pod.name), memory.of(pod.name)
        if timers.owns and node and node.status is not RayNodeStatus.IDLE:
            memory.update(pod.name, owns="")
        if why is None and (timers.outdated_since or not timers.was_current):
            memory.update(pod.name, outdated_since=None, was_current=True)
        if why is None and not steps.head_is_leaving:
            continue
        is_due = why is not None and is_past_deadline(pod, seen, memory, now)
        why = why or "the head is being replaced"
        if seen.invalid:
            steps.outdated[pod.name] = f"a valid spec; {why}"
        elif node is None:
            _retire_unlisted(pod, why, is_due, seen, steps)
        elif is_due and (node.status is not RayNodeStatus.IDLE or timers.drain_at):
            due[pod] = why
        elif may_try_drain(pod, node, memory, now) and pod.name not in seen.removing:
            steps.removals.append(Removal(pod, "Outdated", why, drain=node.node_id))
            if timers.drain_at:
                steps.outdated[pod.name] = f"{what_holds(pod, node, memory)}; {why}"
        else:
            steps.outdated[pod.name] = f"{what_holds(pod, node, memory)}; {why}"
    return due


def is_past_deadline(pod: Pod, seen: Seen, memory: Memory, now: float) -> bool:
    """For a pod that is outdated. The first call starts its clock, or takes it from the pod."""
    timers = memory.of(pod.name)
    if (since := timers.outdated_since) is None:
        since = (not timers.was_current and noted_outdated_since(pod, seen.generation)) or now
        memory.update(pod.name, outdated_since=since)
    minutes = seen.target.cluster.spec.upgrade.deadline_minutes
    return minutes is not None and now - since >= 60 * minutes


def may_try_drain(pod: Pod, node: RayNode, memory: Memory, now: float) -> bool:
    return node.status is RayNodeStatus.IDLE and now >= memory.of(pod.name).drain_at


def may_remove(pod: Pod, seen: Seen, memory: Memory, now: float) -> bool:
    # Only a pod that is known to exist has the uid by which it is deleted.
    return bool(pod.uid) and pod.name not in seen.removing and now >= memory.of(pod.name).delete_at


def note_outdated(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """Write on the pods what the next operator needs: each one's clock, and the head's spec."""
    for pod in seen.pods:
        timers = memory.of(pod.name)
        changes: dict[str, str | None] = {}
        if timers.outdated_since is None:
            if pod.outdated_note and timers.was_current:
                changes[labels.OUTDATED_SINCE] = None
        elif pod.name in steps.outdated:
            # Rounded up, so that no deadline comes early.
            note = outdated_note(math.ceil(timers.outdated_since), seen.generation)
            if note != pod.outdated_note:
                changes[labels.OUTDATED_SINCE] = note
        fits = pod is steps.head and not seen.target.head_is_outdated
        if fits and pod.head_spec != seen.target.note and not needs_old_spec(seen):
            changes[labels.HEAD_SPEC] = seen.target.note
        if changes and pod.uid and pod.is_live and now >= timers.patch_at:
            steps.annotations.append((pod, changes))


def _retire_unlisted(pod: Pod, why: str, is_due: bool, seen: Seen, steps: Steps) -> None:
    if seen.ray and pod.started is None:
        steps.removals.append(Removal(pod, "Outdated", why, only_if_unchanged=True))
    elif seen.ray and is_due:
        why = f"{why}, and upgrade.deadlineMinutes has passed"
        steps.removals.append(Removal(pod, "Deadline", why))
    else:
        # One that runs may have joined and taken work since the last poll.
        steps.outdated[pod.name] = f"the GCS to list it; {why}"


def what_holds(pod: Pod, node: RayNode, memory: Memory) -> str:
    if owns := memory.of(pod.name).owns:
        return f"{owns} that it owns to be released"
    return f"its work to end{activity_text(node)}"


def why_outdated(pod: Pod, seen: Seen) -> str | None:
    wanted = seen.target.hashes.get(pod.type_name)
    if wanted is None:
        return "its pod type was removed"
    return "its pod type changed" if wanted != pod.template_hash else None


def _with_groups(names: Sequence[str], workers: Sequence[Pod], why: str) -> dict[str, str]:
    chosen = dict.fromkeys(names, why)
    groups = {pod.group for pod in workers if pod.group and pod.name in chosen}
    return chosen | {pod.name: why for pod in workers if pod.group in groups}


def _easiest_first(workers: Sequence[Pod], seen: Seen) -> list[Pod]:
    """In the order in which to give them up: unjoined, then idle, then costly, then new."""
    types = seen.target.cluster.workers

    def ease(pod: Pod) -> tuple[bool, bool, float, float, str]:
        node = seen.nodes.get(pod.name)
        busy = node is not None and node.status is not RayNodeStatus.IDLE
        # The hosts of a group must come one after the other.
        age = -pod.group_index if pod.group else -pod.created
        return node is not None, busy, -types[pod.type_name].cost, age, pod.name

    return sorted(workers, key=ease)


def _above_cost(workers: Sequence[Pod], max_cost: float, seen: Seen) -> list[str]:
    types = seen.target.cluster.workers
    excess = sum(types[pod.type_name].cost for pod in workers) - max_cost - 1e-6
    if excess <= 0:
        return []
    counts, chosen = Counter(pod.type_name for pod in workers), []
    for pod in _easiest_first(workers, seen):
        if excess > 0 and counts[pod.type_name] > types[pod.type_name].min_workers:
            counts[pod.type_name] -= 1
            excess -= types[pod.type_name].cost
            chosen.append(pod)
    names = []
    # A costly pod that had to go may leave room for cheap ones that were chosen before it.
    for pod in reversed(chosen):
        if excess + types[pod.type_name].cost <= 0:
            excess += types[pod.type_name].cost
        else:
            names.append(pod.name)
    return names


def _above_limits(workers: Sequence[Pod], seen: Seen) -> list[str]:
    cluster = seen.target.cluster
    counts = Counter(pod.type_name for pod in workers)
    limit = len(workers) if cluster.spec.max_workers is None else cluster.spec.max_workers
    if len(workers) <= limit and all(
        n <= cluster.workers[t].max_workers for t, n in counts.items()
    ):
        return []
    chosen, kept = [], []
    for pod in _easiest_first(workers, seen):
        if counts[pod.type_name] > cluster.workers[pod.type_name].max_workers:
            counts[pod.type_name] -= 1
            chosen.append(pod.name)
        else:
            kept.append(pod)
    for pod in kept:
        above_minimum = counts[pod.type_name] > cluster.workers[pod.type_name].min_workers
        if len(workers) - len(chosen) > limit and above_minimum:
            counts[pod.type_name] -= 1
            chosen.append(pod.name)
    return chosen
