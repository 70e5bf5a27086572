"""Finds the pods whose machine is lost. That takes two witnesses, since one may be cut off itself.

Kubernetes must have stopped hearing the machine, and Ray there must not answer. The verdict is
written on the pod, as a label, and every controller goes by that.
"""

from collections.abc import Iterator

from rayhelm.api import labels
from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.pod import Pod

# A kubelet reports on a new pod at once. Kubernetes says nothing else of one that never started.
_ACKNOWLEDGE_SECONDS = 20


def newly_lost(seen: Seen) -> Iterator[tuple[Pod, float]]:
    """Each with the time since which it has certainly been silent."""
    lost = _lost_machines(seen)
    for pod in seen.all_pods:
        if pod.is_lost or pod.ended or pod.scheduled is None:
            continue
        if pod.machine in lost:
            yield pod, lost[pod.machine]
        elif _is_dead_to_both(pod, seen) or _will_never_start(pod, seen):
            yield pod, seen.now


def verdict_on(pod: Pod, silent_since: float) -> dict[str, object]:
    """It also leaves the Services, in case its machine comes back. A stale view writes nothing."""
    own = {labels.LOST: str(int(silent_since) + 1), labels.SERVES: None}
    own |= {labels.COMPONENT: None, labels.LEGACY_COMPONENT: None} if pod.is_head else {}
    return {"labels": own, "resourceVersion": pod.version}


def to_declare_dead(seen: Seen) -> list[Pod]:
    """Pods that Ray takes for alive, and that no kubelet will end.

    Ray can take minutes to notice a lost worker, and retries nothing until then. A raylet that
    hears of its own death exits, and its pod's processes with it.
    """

    def is_due(pod: Pod) -> bool:
        if pod.is_head:
            return pod.deadline is not None and seen.now > pod.deadline and seen.runs_on(pod)
        node = seen.nodes.get(pod.name) if pod.is_written_off(seen.now) else None
        return node is not None and node.status is not RayNodeStatus.DEAD

    return [pod for pod in seen.pods if (pod.deadline or pod.is_lost) and is_due(pod)]


def _lost_machines(seen: Seen) -> dict[str, float]:
    if not seen.echoes or None in seen.echoes.values():
        return {}
    echoes = {name: echo for name, echo in seen.echoes.items() if echo}
    silent = {k: x.silent_since for k, x in echoes.items() if x.silent_since and not x.is_control}
    controls = [echo for echo in echoes.values() if echo.is_control]
    # Where several machines are silent and none answers, it is likelier that we are cut off.
    if len(echoes) > 1 and all(echo.silent_since for echo in controls or echoes.values()):
        return {}
    if (head := seen.head) and head.machine in silent:
        if seen.ray:
            del silent[head.machine]
        elif seen.ray_silent_since:
            silent[head.machine] = min(silent[head.machine], seen.ray_silent_since)
    return silent


def _is_dead_to_both(pod: Pod, seen: Seen) -> bool:
    node = seen.nodes.get(pod.name) if pod.is_unheard else None
    return node is not None and node.status is RayNodeStatus.DEAD


def _will_never_start(pod: Pod, seen: Seen) -> bool:
    """Kubernetes goes on placing pods on a dead machine until it has noticed."""
    is_late = seen.now - (pod.scheduled or seen.now) > _ACKNOWLEDGE_SECONDS
    is_given_up = pod.is_evicted_for_a_taint and pod.has_brief_tolerations and pod.is_starting
    return (is_given_up or (is_late and not pod.is_acknowledged)) and pod.name not in seen.nodes
