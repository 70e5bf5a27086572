"""Launches a successor for a busy worker as soon as its machine is drained, given notice or lost.

Ray asks for room for a task or an actor only once its node has gone.
"""

from dataclasses import replace

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.removal.candidate import Verdict
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.operator.shared.activity import reserved_on
from rayhelm.state.faults import EVICTED
from rayhelm.state.pod import Pod


def with_successors(verdict: Verdict, seen: Seen, workers: Workers) -> Verdict:
    """Within the limits, toward which an evicted pod counts for as long as it runs."""
    lost = (pod for pod in seen.pods if pod.is_lost and not pod.is_head)
    if not (going := [x for x in (*workers.counted, *lost) if _goes_while_at_work(x, seen)]):
        return verdict
    room, replacements = seen.target.room_beside(workers.counted), dict(verdict.replacements)
    for type_name in replacements.values():
        room.take(type_name)
    replaced = {*replacements, *(pod.replaces for pod in workers.sound)}
    units = {pod.unit for pod in seen.pods if pod.name in replaced}
    for pod in going:
        can_start = pod.type_name in seen.target.types and pod.type_name not in workers.unavailable
        if can_start and pod.unit not in units and room.take(pod.type_name):
            units.add(pod.unit)
            replacements[pod.name] = pod.type_name
    return replace(verdict, replacements=replacements)


def _goes_while_at_work(pod: Pod, seen: Seen) -> bool:
    if pod.ended or not (node := seen.nodes.get(pod.name)):
        return False
    is_evicted = bool(pod.deadline and pod.disrupted and pod.disrupted.reason == EVICTED)
    # A kubelet whose machine shuts down ends its pods without deleting them.
    is_told_to_end = node.status is RayNodeStatus.DRAINING and not pod.deadline
    return (pod.is_lost or is_evicted or is_told_to_end) and reserved_on(node) is not None
