"""Removes workers that the spec no longer allows, without losing their work."""

from collections import Counter
from collections.abc import Sequence

from rayhelm.gcs import RayNode, RayNodeStatus
from rayhelm.operator.decision.memory import Memory
from rayhelm.operator.decision.pod import Pod
from rayhelm.operator.decision.seen import Seen, activity_text
from rayhelm.operator.decision.steps import Removal, Steps

_DRAIN_RETRY_SECONDS = 3
# A head that restarts from Redis needs a moment to hear from its workers.
_REJOIN_SECONDS = 30


def retire(workers: Sequence[Pod], seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    unwanted = {pod.name: why for pod in workers if (why := _why_outdated(pod, seen, steps))}
    current = [pod for pod in workers if pod.name not in unwanted]
    unwanted |= dict.fromkeys(_above_limits(current, seen), "maxWorkers was lowered")
    for pod in workers:
        if pod.name not in unwanted:
            memory.of(pod.name).outdated_since = None
            continue
        why, node = unwanted[pod.name], seen.nodes.get(pod.name)
        if is_past_deadline(pod, seen, memory, now) and node:
            why = f"{why}, and upgrade.deadlineMinutes has passed"
            steps.removals.append(Removal(pod, "Deadline", why))
        elif node is None and _never_joined(pod, seen, now):
            steps.removals.append(Removal(pod, "Outdated", why, only_if_unchanged=True))
        elif node and may_try_drain(pod, node, memory, now):
            steps.removals.append(Removal(pod, "Outdated", why, drain=node.node_id))
        elif node:
            steps.outdated[pod.name] = f"its work to end{activity_text(node)}; {why}"
        else:
            steps.outdated[pod.name] = f"the GCS to list it; {why}"


def is_past_deadline(pod: Pod, seen: Seen, memory: Memory, now: float) -> bool:
    minutes = seen.target.cluster.spec.upgrade.deadline_minutes
    waited = memory.outdated_for(pod.name, now)
    return minutes is not None and waited >= 60 * minutes


def may_try_drain(pod: Pod, node: RayNode, memory: Memory, now: float) -> bool:
    refused = memory.of(pod.name).drain_refused
    return node.status is RayNodeStatus.IDLE and now - refused >= _DRAIN_RETRY_SECONDS


def _never_joined(pod: Pod, seen: Seen, now: float) -> bool:
    if seen.ray is None:
        return False
    may_rejoin = seen.target.cluster.spec.fault_tolerance.redis and pod.started is not None
    return not may_rejoin or now - seen.ray_since > _REJOIN_SECONDS


def _why_outdated(pod: Pod, seen: Seen, steps: Steps) -> str | None:
    wanted = seen.target.hashes.get(pod.type_name)
    if wanted is None:
        return "its pod type was removed"
    if wanted != pod.template_hash:
        return "its pod type changed"
    return "the head is being replaced" if steps.head_is_leaving else None


def _above_limits(workers: Sequence[Pod], seen: Seen) -> list[str]:
    """Choose the pods that are easiest to give up: unjoined, then idle, then costly, then new."""
    cluster = seen.target.cluster
    counts = Counter(pod.type_name for pod in workers)
    limit = len(workers) if cluster.spec.max_workers is None else cluster.spec.max_workers
    if len(workers) <= limit and all(
        n <= cluster.workers[t].max_workers for t, n in counts.items()
    ):
        return []

    def ease(pod: Pod) -> tuple[bool, bool, float, float, str]:
        node = seen.nodes.get(pod.name)
        busy = node is not None and node.status is not RayNodeStatus.IDLE
        return node is not None, busy, -cluster.workers[pod.type_name].cost, -pod.created, pod.name

    chosen, kept = [], []
    for pod in sorted(workers, key=ease):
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
