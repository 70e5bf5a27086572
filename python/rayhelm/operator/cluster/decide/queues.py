"""Pods that a queue holds back, takes away, or does not let go."""

from collections.abc import Sequence

from rayhelm.api import kueue
from rayhelm.api import status as api
from rayhelm.api.times import timestamp
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Failure, Steps
from rayhelm.operator.shared.pod import PREEMPTED, Pod

# Time for Kueue to lift it by itself.
_FINALIZER_SECONDS = 3


def decide_queues(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    for pod in (*seen.pods, *seen.image_checks, *seen.wakers):
        if pod.scheduled is None:
            _note_admission(pod, memory, now)
        if pod.disrupted and pod.disrupted.reason == PREEMPTED and not pod.is_head:
            _tell_preemption(pod, seen, memory, now, steps)
        # With a grace period of 0, only finalizers hold it. Kueue may keep its own on a group
        # that was never admitted, or whose node is lost.
        if pod.is_forced and kueue.FINALIZER in pod.finalizers:
            due = (pod.deadline or now) + _FINALIZER_SECONDS
            if now >= max(due, memory.of(pod.name).patch_at):
                steps.metadata.append((pod, kueue.without_finalizer(pod.finalizers, pod.version)))


def _tell_preemption(pod: Pod, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """Once for a group."""
    assert pod.disrupted
    if pod.type_name and not memory.of(pod.name).is_preempted:
        steps.failures.append(Failure(pod.type_name, pod.name, pod.disrupted, now))
        for each in [x for x in seen.pods if x.group == pod.group] if pod.group else [pod]:
            memory.update(each.name, is_preempted=True)


def _note_admission(pod: Pod, memory: Memory, now: float) -> None:
    """No field says when it was, so a new operator counts from its own start."""
    timers = memory.of(pod.name)
    if pod.is_queued:
        memory.update(pod.name, was_queued=True)
    elif (timers.was_queued or pod.queue) and timers.admitted is None:
        memory.update(pod.name, admitted=now, failed_at=None)


def queued_rows(pods: Sequence[Pod]) -> list[api.Queued]:
    """The longest waiting first."""
    units: dict[str, list[Pod]] = {}
    for pod in sorted((pod for pod in pods if pod.is_queued), key=lambda p: (p.created, p.name)):
        if pod.uid and pod.is_live:
            units.setdefault(pod.unit, []).append(pod)
    return [
        api.Queued(
            name=name,
            pod_type=first.type_name,
            pods=len(others) + 1,
            queue=first.queue,
            since=timestamp(first.created),
        )
        for name, (first, *others) in units.items()
    ]
