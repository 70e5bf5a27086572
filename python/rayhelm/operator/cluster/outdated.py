"""Finds the pods that the spec no longer allows, and keeps each one's clock for the deadline."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from rayhelm.api.times import seconds_of, timestamp
from rayhelm.operator.cluster.head.lifecycle import Head
from rayhelm.operator.cluster.per_pod import PerPod, forget_all_but
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.operator.shared.pod import Pod


@dataclass(frozen=True, slots=True)
class Clock:
    since: float | None = None
    was_current: bool = False
    """This process has seen it fit the spec, so an annotation that says otherwise is stale."""


@dataclass(frozen=True)
class Outdated:
    why: Mapping[str, str]
    """For each sound worker that must go."""
    overdue: Set[str]
    """The pods for which `upgrade.deadlineMinutes` has passed."""
    clocks: PerPod[Clock]


def find_outdated(seen: Seen, head: Head, workers: Workers, clocks: PerPod[Clock]) -> Outdated:
    forget_all_but(seen.names, clocks)
    why = {pod.name: why for pod in workers.sound if (why := _why_outdated(pod, seen))}
    for above, text in (
        (_above_counts, "maxWorkers was lowered"),
        (_above_cost, "the cost is above maxCost"),
    ):
        current = [pod for pod in workers.sound if pod.name not in why] if why else workers.sound
        units = {pod.unit for pod in above(current, seen)}
        why |= {pod.name: text for pod in current if pod.unit in units} if units else {}
    # A pod's deadline runs only once it exists, however long its creation takes.
    judged = [(pod, pod.name in why) for pod in workers.sound if pod.uid]
    if not seen.invalid:
        judged += [(x, True) for hosts in workers.remnants for x in hosts if _why_outdated(x, seen)]
    if head.pod and not (seen.invalid and seen.head_is_outdated):
        judged.append((head.pod, seen.head_is_outdated))
    minutes, overdue = seen.cluster.spec.upgrade.deadline_minutes, set()
    for pod, is_outdated in judged:
        clock = clocks[pod.name]
        if not is_outdated:
            if clock.since or not clock.was_current:
                clocks[pod.name] = Clock(was_current=True)
            continue
        since = clock.since or (not clock.was_current and noted_since(pod, seen.generation))
        clocks.note(pod.name, since=(since := since or seen.now))
        if minutes is not None and seen.now - since >= 60 * minutes:
            overdue.add(pod.name)
    return Outdated(why, overdue, clocks)


def clock_note(since: float, generation: int) -> str:
    """Since when a pod is outdated, and the last generation of the spec that was seen to differ."""
    return f"{timestamp(since)} {generation}"


def noted_since(pod: Pod, generation: int) -> float | None:
    """None after a gap in the generations, during which the pod may have been current again."""
    since, _, noted = pod.outdated_note.partition(" ")
    try:
        return seconds_of(since) if 0 <= generation - int(noted) <= 1 else None
    except ValueError:
        return None


def _why_outdated(pod: Pod, seen: Seen) -> str | None:
    wanted = seen.target.hashes.get(pod.type_name)
    if wanted is None:
        return "its pod type was removed"
    return "its pod type changed" if wanted != pod.template_hash else None


def _easiest_first(workers: Sequence[Pod], seen: Seen) -> list[Pod]:
    """In the order in which to give them up: unjoined, then idle, then costly, then new."""

    def ease(pod: Pod) -> tuple[bool, bool, float, float, str]:
        has_joined, cost = pod.name in seen.nodes, seen.cluster.workers[pod.type_name].cost
        # The hosts of a group must come one after the other.
        age = -pod.group_index if pod.group else -pod.created
        return has_joined, has_joined and not seen.is_idle(pod), -cost, age, pod.name

    return sorted(workers, key=ease)


def _above_counts(workers: Sequence[Pod], seen: Seen) -> list[Pod]:
    room, chosen = seen.room_beside(workers), {}
    if room.slots >= 0 and all(room.of_type(name) >= 0 for name in room.pods):
        return []
    ordered = _easiest_first(workers, seen)
    for pod in ordered:
        if room.of_type(pod.type_name) < 0:
            room.add(pod.type_name, -1)
            chosen[pod.name] = pod
    for pod in ordered:
        if room.slots < 0 and pod.name not in chosen and room.is_above_minimum(pod.type_name):
            room.add(pod.type_name, -1)
            chosen[pod.name] = pod
    return list(chosen.values())


def _above_cost(workers: Sequence[Pod], seen: Seen) -> list[Pod]:
    if seen.cluster.spec.max_cost is None or (room := seen.room_beside(workers)).money >= 0:
        return []
    chosen, needed = [], []
    for pod in _easiest_first(workers, seen):
        if room.money < 0 and room.is_above_minimum(pod.type_name):
            room.add(pod.type_name, -1)
            chosen.append(pod)
    # A costly pod that had to go may leave room for cheap ones that were chosen before it.
    for pod in reversed(chosen):
        if room.affordable(pod.type_name):
            room.add(pod.type_name, 1)
        else:
            needed.append(pod)
    return needed
