"""Finds the pods that the spec no longer allows, and keeps each one's clock for the deadline."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from rayhelm.api.times import seconds_of, timestamp
from rayhelm.operator.cluster.head.lifecycle import Head
from rayhelm.operator.cluster.per_pod import PerPod, forget_all_but
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.state.pod import Pod
from rayhelm.state.unwanted import unwanted, why_outdated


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
    target = seen.target
    why = unwanted(workers.sound, target, seen.nodes, seen.is_idle)
    # A pod's deadline runs only once it exists, however long its creation takes.
    judged = [(pod, pod.name in why) for pod in workers.sound if pod.uid]
    if not seen.invalid:
        remnants = (pod for hosts in workers.remnants for pod in hosts)
        judged += [(pod, True) for pod in remnants if why_outdated(pod, target)]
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
