"""Since when nobody has used a cluster, and how long its idle workers should wait then."""

from dataclasses import dataclass

from rayhelm.clients.gcs.state import RayNode, RayNodeStatus
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.shared.activity import UNKNOWN

# A script that sends one job after another pauses between them. Workers wait out such pauses.
_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 10, 60
_MARGIN = 1.5


@dataclass
class DesertionMemory:
    since: float | None = None
    history: tuple[int, int] | None = None
    wait_seconds: float = _SHORTEST_WAIT_SECONDS


def deserted_for(seen: Seen, memory: DesertionMemory) -> float | None:
    """Return the wait, once the cluster has been deserted for that long."""
    if _is_used(seen, memory):
        if memory.since is not None:
            memory.wait_seconds = _wait_after(seen.now - memory.since, memory.wait_seconds)
        memory.since = None
    elif seen.activity is not UNKNOWN:
        if memory.since is None:
            memory.since = seen.now
        if seen.now - memory.since >= memory.wait_seconds:
            return memory.wait_seconds
    return None


def _is_used(seen: Seen, memory: DesertionMemory) -> bool:
    if seen.has_queued_runs or (seen.ray and seen.ray.demand.waiting):
        return True
    if seen.activity is UNKNOWN:
        # The question is not put while all workers are busy.
        return seen.ray is not None and any(map(_is_busy_worker, seen.ray.nodes))
    before, memory.history = memory.history, seen.activity.use.history
    return seen.activity.keeps_idle_workers() or before not in (None, memory.history)


def _is_busy_worker(node: RayNode) -> bool:
    return node.status is RayNodeStatus.RUNNING and not node.is_head


def _wait_after(pause: float, wait: float) -> float:
    if pause > _LONGEST_WAIT_SECONDS:
        return _SHORTEST_WAIT_SECONDS
    return min(max(wait, _MARGIN * pause), _LONGEST_WAIT_SECONDS)
