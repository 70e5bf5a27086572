"""The workers that a spec no longer allows: by their template, or by its limits."""

from collections.abc import Callable, Container, Sequence

from rayhelm.state.pod import Pod
from rayhelm.state.target import Target

TYPE_CHANGED = "its pod type changed"

Ease = Callable[[Pod], tuple[bool, bool, float, float, str]]


def unwanted(
    workers: Sequence[Pod], target: Target, joined: Container[str], is_idle: Callable[[Pod], bool]
) -> dict[str, str]:
    """Why each must go, by name."""

    def ease(pod: Pod) -> tuple[bool, bool, float, float, str]:
        """The order in which to give them up: unjoined, then idle, then costly, then new."""
        has_joined, cost = pod.name in joined, target.cluster.workers[pod.type_name].cost
        # The hosts of a group must come one after the other.
        age = -pod.group_index if pod.group else -pod.created
        return has_joined, has_joined and not is_idle(pod), -cost, age, pod.name

    why = {pod.name: why for pod in workers if (why := why_outdated(pod, target))}
    for above, text in (
        (_above_counts, "maxWorkers was lowered"),
        (_above_cost, "the cost is above maxCost"),
    ):
        current = [pod for pod in workers if pod.name not in why] if why else workers
        units = {pod.unit for pod in above(current, target, ease)}
        why |= {pod.name: text for pod in current if pod.unit in units} if units else {}
    return why


def why_outdated(pod: Pod, target: Target) -> str | None:
    wanted = target.hashes.get(pod.type_name)
    if wanted is None:
        return "its pod type was removed"
    return TYPE_CHANGED if wanted != pod.template_hash else None


def _above_counts(workers: Sequence[Pod], target: Target, ease: Ease) -> list[Pod]:
    room, chosen = target.room_beside(workers), {}
    if room.slots >= 0 and all(room.of_type(name) >= 0 for name in room.pods):
        return []
    ordered = sorted(workers, key=ease)
    for pod in ordered:
        if room.of_type(pod.type_name) < 0:
            room.add(pod.type_name, -1)
            chosen[pod.name] = pod
    for pod in ordered:
        if room.slots < 0 and pod.name not in chosen and room.is_above_minimum(pod.type_name):
            room.add(pod.type_name, -1)
            chosen[pod.name] = pod
    return list(chosen.values())


def _above_cost(workers: Sequence[Pod], target: Target, ease: Ease) -> list[Pod]:
    if target.cluster.spec.max_cost is None or (room := target.room_beside(workers)).money >= 0:
        return []
    chosen, needed = [], []
    for pod in sorted(workers, key=ease):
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
