"""Why a plan launches what it does, and holds back the rest, in one line each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rayhelm.api.demand import Unmet
from rayhelm.planner import catalog
from rayhelm.planner.choosing import Cover
from rayhelm.planner.fleet import Fleet
from rayhelm.planner.limits import Limits
from rayhelm.planner.model import NodeType
from rayhelm.planner.workload import Workload

_NO_ROOM = "only nodes that already run can hold it, and they have no room"
_SCATTERED = "enough is free in sum, but Ray has placed work so that no one pod has the room"
_MOST_NAMED = 3


def listing(parts: Iterable[str], separator: str = ", ") -> str:
    """Join the first few, so that a reason stays one line whatever the demand."""
    unique = list(dict.fromkeys(parts))
    more = [f"{len(unique) - _MOST_NAMED} more"] if len(unique) > _MOST_NAMED else []
    return separator.join([*unique[:_MOST_NAMED], *more])


def for_minimum(node_type: NodeType) -> str:
    return f"minWorkers is {node_type.min_workers}"


@dataclass(frozen=True)
class Reasons:
    workloads: Sequence[Workload]
    covers: Sequence[Cover]
    fleet: Fleet
    limits: Limits
    added: Counter[str]

    def launched(self, name: str) -> str:
        causes = [for_minimum(self.limits.types[name])] if self.limits.minimum_launch[name] else []
        choices: list[str] = []
        for work_index, (work, cover) in enumerate(zip(self.workloads, self.covers, strict=True)):
            pod, counts = self.fleet.new[name].supplies[work_index], cover.load.counts
            items = sorted(cover.placed.get(pod) or (item for item in pod.takes if counts[item]))
            if items and self.added[name]:
                asked = listing(f"{counts[item]} x ({work.shapes[item]})" for item in items)
                causes.append(
                    f"request_resources of {asked}" if work.is_floor else f"{asked} waiting"
                )
                choices += self._chosen(name, work_index, items)
        return "; ".join([*causes, listing(choices, "; ")] if choices else causes)

    def held(self) -> Iterator[Unmet]:
        for work_index, (work, cover) in enumerate(zip(self.workloads, self.covers, strict=True)):
            for item, count in enumerate(cover.left):
                if count and item not in work.bundle_items:
                    reason = self._task_held(work_index, item)
                    yield Unmet(work.shapes[item], count, reason, floor=work.is_floor)
            for gang, parts in map(work.gangs.__getitem__, cover.gangs_left):
                yield Unmet(gang, 1, self._gang_held(work_index, [item for item, _ in parts]))

    def _chosen(self, name: str, work_index: int, items: Sequence[int]) -> list[str]:
        types = self.limits.types
        own = types[name]
        # A rival could hold all that this type was launched for.
        rivals = [
            types[other]
            for other, takes in self._takes[work_index].items()
            if other != name and takes.issuperset(items)
        ]
        if not rivals:
            return ["no other type can hold it"]
        better = (r.name for r in rivals if (-r.priority, r.cost) < (-own.priority, own.cost))
        if blocked := [reason for reason in map(self._obstacle, better) if reason]:
            return blocked
        if all(rival.priority < own.priority for rival in rivals):
            return [f"it has the highest priority ({own.priority})"]
        if self._is_cluster_full() and any(self.covers[work_index].left):
            return [f"it makes the most of the cluster's maxWorkers ({self.limits.max_workers})"]
        return ["the cheapest choice"]

    def _task_held(self, work_index: int, item: int) -> str:
        cluster = f"the cluster is at its maxWorkers ({self.limits.max_workers})"
        holders = self._holders(work_index, [item])
        reasons = [cluster] if holders and self._is_cluster_full() else []
        reasons += filter(None, map(self._obstacle, holders))
        limits = listing([*reasons, *self._broken_promises(work_index, [item])], "; ")
        if limits and self._is_scattered(work_index, item):
            return f"{limits}; {_SCATTERED}"
        return limits or _NO_ROOM

    def _is_scattered(self, work_index: int, item: int) -> bool:
        work = self.workloads[work_index]
        shape = work.shapes[item]
        if work.is_floor or shape.selectors or item in self._has_room[work_index]:
            return False
        # Only pods that could hold it when empty count, or it would never have run there.
        free: Counter[str] = Counter()
        for name, own in self.fleet.free.items():
            if item in self._takes[work_index].get(name, ()):
                free.update(own)
        return bool(free) and catalog.could_hold(shape, free, {})

    @cached_property
    def _has_room(self) -> list[frozenset[int]]:
        kinds = self.fleet.counts(self.added)
        return [
            frozenset[int]().union(*{kind.supplies[work_index].takes for kind in kinds})
            for work_index in range(len(self.workloads))
        ]

    def _gang_held(self, work_index: int, items: Sequence[int]) -> str:
        limits, holders = self.limits, self._holders(work_index, items)
        reasons = [
            self._unavailable(name)
            or limits.types[name].capped_by
            or f"{name} has maxWorkers {limits.types[name].max_workers}"
            for name in holders
        ]
        if holders and limits.max_workers is not None:
            reasons.insert(0, f"the cluster has maxWorkers {limits.max_workers}")
        reasons += self._broken_promises(work_index, items)
        return f"does not fit whole: {listing(reasons, '; ') or _NO_ROOM}"

    def _broken_promises(self, work_index: int, items: Sequence[int]) -> Iterator[str]:
        for item in items:
            for name in self.fleet.new:
                if node := self.fleet.lacking.get((work_index, item, name)):
                    yield f"{node} joined without what its type {name} declares"

    def _holders(self, work_index: int, items: Sequence[int]) -> list[str]:
        return [name for name, own in self._takes[work_index].items() if not own.isdisjoint(items)]

    @cached_property
    def _takes(self) -> list[dict[str, frozenset[int]]]:
        return [
            {name: kind.supplies[work_index].takes for name, kind in self.fleet.new.items()}
            for work_index in range(len(self.workloads))
        ]

    def _is_cluster_full(self) -> bool:
        return not self.limits.slots(self.added)

    def _unavailable(self, name: str) -> str | None:
        reason = self.limits.unavailable.get(name)
        return reason and f"{name} is unavailable: {reason}"

    def _obstacle(self, name: str) -> str | None:
        if self.limits.room(name, self.added):
            return None
        at_limit = f"{name} is at its maxWorkers ({self.limits.types[name].max_workers})"
        return self._unavailable(name) or self.limits.types[name].capped_by or at_limit
