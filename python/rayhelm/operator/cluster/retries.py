"""When a drain, a deletion or a patch that came to nothing is tried again."""

from dataclasses import dataclass

from rayhelm.operator.cluster.health import Failure
from rayhelm.operator.cluster.per_pod import PerPod, forget_all_but
from rayhelm.operator.cluster.results import RemovalAttempt
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.faults import Fault

_DRAIN_SECONDS, _OWNER_SECONDS, _PATCH_SECONDS, _LONGEST_DELETE_SECONDS = 3, 10, 5, 30


@dataclass(frozen=True, slots=True)
class Retry:
    drain_at: float = 0
    owns: str = ""
    """Why its last drain was not asked for."""
    is_drained: bool = False
    delete_at: float = 0
    delete_tries: int = 0
    undeletable: Fault | None = None
    patch_at: float = 0


def learn_retries(seen: Seen, retries: PerPod[Retry]) -> list[Failure]:
    """Return the pods that have turned out to be undeletable."""
    failures = [_learn(attempt, seen.now, retries) for attempt in seen.results.removals]
    for name in seen.results.unpatched:
        retries.note(name, patch_at=seen.now + _PATCH_SECONDS)
    forget_all_but(seen.names, retries)
    for pod in seen.pods if retries else ():
        if retries[pod.name].owns and pod.name in seen.nodes and not seen.is_idle(pod):
            retries.note(pod.name, owns="")
    return list(filter(None, failures))


def _learn(attempt: RemovalAttempt, now: float, retries: PerPod[Retry]) -> Failure | None:
    pod, fault = attempt.removal.pod, attempt.fault
    if attempt.is_drained:
        retries.note(pod.name, is_drained=True)
    if fault:
        tries = retries[pod.name].delete_tries + 1
        pause = min(2 ** (tries - 1), _LONGEST_DELETE_SECONDS)
        retries.note(pod.name, delete_at=now + pause, delete_tries=tries)
        # One failed call says nothing of the pod, but three in a row do.
        if not retries[pod.name].undeletable and (fault.reason == "DeleteRefused" or tries > 2):
            retries.note(pod.name, undeletable=fault)
            return Failure(pod.type_name, pod.name, fault, pod.is_head)
    elif attempt.removal.drain and not attempt.is_drained:
        pause = _OWNER_SECONDS if attempt.owns else _DRAIN_SECONDS
        retries.note(pod.name, drain_at=now + pause, owns=attempt.owns)
    elif not attempt.is_deleted:
        # It has changed, as the watch is about to show.
        retries.note(pod.name, delete_at=now + 1)
    return None
