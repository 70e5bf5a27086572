"""Replaces busy workers that are past their deadline, `upgrade.maxUnavailable` at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.shared.pod import Fault, Pod, by_group


def roll(
    due: Mapping[Pod, str],
    workers: Sequence[Pod],
    stuck: Mapping[str, Fault],
    seen: Seen,
    memory: Memory,
    steps: Steps,
) -> None:
    """`workers` are all that count toward the limits, and `due` says why each of those must go."""
    if not due and not memory.owed:
        return
    target = seen.target
    room = _Room(workers, seen)
    # From here on one host stands for its group: the first, or of a new group the slowest.
    groups = by_group(workers)
    workers = [pod for pod in workers if not pod.group]
    for hosts in groups.values():
        is_coming = hosts[0].replaces and hosts[0] not in due
        late = [pod for pod in hosts if is_coming and pod.name not in seen.nodes]
        workers.append(max(late, key=lambda pod: pod.name in stuck, default=hosts[0]))
    for pod, why in due.items():
        if pod.host_index:
            steps.outdated[pod.name] = f"the rest of its group; {why}"
    due = {pod: why for pod, why in due.items() if not pod.host_index}
    current = [
        p for p in workers if p.is_live and target.hashes.get(p.type_name) == p.template_hash
    ]
    successors = {pod.replaces: pod for pod in current if pod.replaces}
    _replace_the_gone(workers, successors, room, seen, memory, steps)
    # A turn lasts from its first step until the old pod is gone and the new one has joined.
    turns = {*memory.owed, *(p.name for p in workers if p.deadline and p.outdated_note)}
    turns |= {p.name for p in workers if p.name in seen.removing and p.outdated_note}
    turns |= {pod.name for pod in due if pod.name in successors}
    turns |= {old for old, pod in successors.items() if pod.name not in seen.nodes}
    most = most_at_once(target.cluster.spec.upgrade.max_unavailable, len(workers) - len(successors))
    for pod in sorted(due, key=lambda pod: (pod.created, pod.name)):
        why, successor = due[pod], successors.get(pod.name)
        fault = steps.unavailable.get(pod.type_name)
        is_replaced = target.hashes.get(pod.type_name, pod.template_hash) != pod.template_hash
        if successor:
            # Without a spare node, the replacement needs the old pod's.
            needs_its_node = successor.name in stuck and stuck[successor.name].is_lack_of_room
            waits_for = "" if successor.name in seen.nodes or needs_its_node else "its replacement"
        elif pod.name not in turns and len(turns) >= most:
            waits_for = "its turn under upgrade.maxUnavailable"
        elif is_replaced and fault and not fault.is_lack_of_room:
            waits_for = "a replacement that works"
        elif is_replaced and not fault and pod.name not in memory.owed and room.take(pod.type_name):
            turns.add(pod.name)
            steps.replacements[pod.name], waits_for = pod.type_name, "its replacement"
        else:
            turns.add(pod.name)
            memory.owed[pod.name], waits_for = pod.type_name if is_replaced else "", ""
        if waits_for:
            steps.outdated[pod.name] = f"{waits_for}; {why}"
        else:
            why = f"{why}, and upgrade.deadlineMinutes has passed"
            steps.removals.append(Removal(pod, "Deadline", why))


def _replace_the_gone(
    workers: Sequence[Pod],
    successors: Mapping[str, Pod],
    room: "_Room",
    seen: Seen,
    memory: Memory,
    steps: Steps,
) -> None:
    present = {pod.name for pod in workers}
    for old, type_name in list(memory.owed.items()):
        successor, fault = successors.get(old), steps.unavailable.get(type_name)
        if old in present:
            continue
        if successor:
            if successor.name in seen.nodes or successor.blocked:
                del memory.owed[old]
        elif type_name not in seen.target.hashes:
            del memory.owed[old]
        elif fault is None or fault.is_pending:
            if room.take(type_name):
                steps.replacements[old] = type_name
            elif all(pod.is_live for pod in workers):
                del memory.owed[old]


def most_at_once(max_unavailable: str, workers: int) -> int:
    number = int(max_unavailable.removesuffix("%"))
    return max(workers * number // 100 if max_unavailable.endswith("%") else number, 1)


class _Room:
    def __init__(self, workers: Sequence[Pod], seen: Seen) -> None:
        self._cluster = seen.target.cluster
        self._counts = Counter(pod.type_name for pod in workers)

    def take(self, type_name: str) -> bool:
        limit = self._cluster.spec.max_workers
        own = self._cluster.workers[type_name]
        has_room = self._counts[type_name] + own.hosts <= own.max_workers and (
            limit is None or self._counts.total() + own.hosts <= limit
        )
        if (max_cost := self._cluster.spec.max_cost) is not None:
            types = self._cluster.workers
            cost = sum(each.cost * self._counts[name] for name, each in types.items())
            has_room = has_room and round(cost + own.cost * own.hosts, 9) <= max_cost
        self._counts[type_name] += has_room * own.hosts
        return has_room
