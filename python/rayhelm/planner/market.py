"""Chooses pods for a workload: by rank before cost, and for gangs only when they fit whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rayhelm.planner.solver import Bin, pack
from rayhelm.planner.solver.batches import FULL_EFFORT
from rayhelm.planner.workload import Rank, Supply, Workload, without_names

Pods = Counter[Supply]

_RIDER_CHECKS = 3
_MOST_GANG_TRIALS = 40
_TRIAL_EFFORT = FULL_EFFORT // 20


class Load(NamedTuple):
    counts: tuple[int, ...]
    first: frozenset[int] = frozenset()
    """Items that are placed before the others."""


@dataclass(frozen=True)
class Cover:
    """A load on pods."""

    load: Load
    bought: Pods
    used: Pods
    placed: dict[Supply, Counter[int]]
    left: tuple[int, ...]
    gangs_left: tuple[int, ...] = ()

    @property
    def is_short(self) -> bool:
        return any(self.left) or bool(self.gangs_left)

    @property
    def placed_load(self) -> Load:
        pairs = zip(self.load.counts, self.left, strict=True)
        return Load(tuple(count - left for count, left in pairs), self.load.first)


class Market:
    """`owned` pods cost nothing more; of the `offered` ones, at most `slots` may be bought."""

    def __init__(self, work: Workload) -> None:
        self.work = work
        self._solved: dict[object, Cover] = {}

    def serve(self, owned: Pods, offered: Pods, slots: int) -> Cover:
        """Cover the whole workload, or else the gangs that fit whole and then the tasks."""
        work, gangs = self.work, range(len(self.work.gangs))
        everything = self.cover(Load(work.counts(gangs)), owned, offered, slots)
        if not (everything.is_short and work.gangs):
            return everything
        admitted, trial = self._admit(owned, offered, slots)
        ranked = self.cover(Load(work.counts(admitted, tasks=False)), owned, offered, slots)
        bought = trial if ranked.is_short else ranked.bought
        load = Load(work.counts(admitted), work.bundle_items)
        rest = self.cover(load, owned + bought, offered - bought, slots - bought.total())
        gangs_left = tuple(sorted(set(gangs) - set(admitted)))
        return replace(rest, bought=bought + rest.bought, gangs_left=gangs_left)

    def cover(self, load: Load, owned: Pods, offered: Pods, slots: int) -> Cover:
        """Buy each item's best-ranked pods, and pass to the next rank as those run out."""
        result, bought = self._pack(load, owned, Pods(), 0), Pods()
        while result.is_short and slots > bought.total() and (on_offer := offered - bought):
            attempt = self._buy_best(load, owned + bought, on_offer, slots - bought.total())
            if not attempt.bought:
                # The wider search may have found a better packing of the same pods.
                result = result if attempt.is_short else attempt
                break
            result, bought = attempt, bought + attempt.bought
        return replace(result, bought=bought)

    def _buy_best(self, load: Load, owned: Pods, offered: Pods, slots: int) -> Cover:
        """Buy only pods that some item ranks best. Others may ride along, in the room left over."""
        best: dict[int, Rank] = {}
        for pod in offered:
            for item, rank in pod.ranks:
                best[item] = min(rank, best.get(item, rank))
        anchors = {
            pod: {item for item, rank in pod.ranks if load.counts[item] and rank == best[item]}
            for pod in offered
        }
        offered = Pods({pod: count for pod, count in offered.items() if anchors[pod]})
        for _ in range(_RIDER_CHECKS):
            result = self._pack(load, owned, offered, slots)
            excess = self._bought_for_riders(result, owned, anchors)
            if not excess:
                return result
            for pod, count in excess.items():
                offered[pod] = result.bought[pod] - count
        original = {pod.only(anchors[pod]): pod for pod in offered}
        result = self._pack(load, owned, Pods({p: offered[o] for p, o in original.items()}), slots)
        bought = Pods({original[pod]: count for pod, count in result.bought.items()})
        return replace(self._pack(load, owned + bought, Pods(), 0), bought=bought)

    def _bought_for_riders(
        self, result: Cover, owned: Pods, anchors: dict[Supply, set[int]]
    ) -> Pods:
        """Count pods of one supply that would not be needed if its riders were not there."""
        for pod, count in sorted(result.bought.items()):
            riders = pod.takes - anchors[pod]
            if not riders.isdisjoint(result.placed[pod]):
                placed = enumerate(result.placed_load.counts)
                load = Load(tuple(0 if item in riders else n for item, n in placed))
                these = Pods({pod: count})
                alone = self._pack(load, owned + result.bought - these, these, count)
                if not alone.is_short and alone.bought != these:
                    return these - alone.bought
        return Pods()

    def _admit(self, owned: Pods, offered: Pods, slots: int) -> tuple[list[int], Pods]:
        """Choose gangs that fit together, the smallest first; return them and pods that do it."""
        work = self.work
        alike: dict[object, list[int]] = {}
        sizes = [sum(work.items[i].worth * n for i, n in parts) for _, parts in work.gangs]
        for index in sorted(range(len(sizes)), key=sizes.__getitem__):
            key = without_names((work.shapes[item], n) for item, n in work.gangs[index][1])
            alike.setdefault(key, []).append(index)
        admitted: list[int] = []
        bought, trials = Pods(), 0
        for group in alike.values():
            fitting, too_many = 0, len(group) + 1
            while too_many - fitting > 1 and trials < _MOST_GANG_TRIALS:
                # A full cluster is the usual case, and one trial settles it.
                count = (fitting + too_many) // 2 if fitting else 1
                load = Load(work.counts(admitted + group[:count], tasks=False))
                trial = self._pack(load, owned, offered, slots, _TRIAL_EFFORT)
                trials += 1
                if trial.is_short:
                    too_many = count
                else:
                    fitting, bought = count, trial.bought
            admitted += group[:fitting]
        return admitted, bought

    def _pack(
        self, load: Load, owned: Pods, offered: Pods, slots: int, effort: int = FULL_EFFORT
    ) -> Cover:
        slots = min(slots, offered.total())
        have, sale = _useful(owned), _useful(offered) if slots > 0 else ()
        key = (load, have, sale, slots, effort)
        if key not in self._solved:
            bins = [Bin(pod.room, pod.takes, count, 0.0, pod.cost) for pod, count in have]
            bins += [Bin(pod.room, pod.takes, count, pod.cost) for pod, count in sale]
            packing = pack(self.work.items, load.counts, bins, slots, load.first, effort)
            result = Cover(load, Pods(), Pods(), {}, packing.left)
            for index, (pod, _) in enumerate((*have, *sale)):
                if pods := packing.used[index]:
                    result.used[pod] += pods
                    result.placed.setdefault(pod, Counter()).update(packing.placed[index])
                    if index >= len(have):
                        result.bought[pod] = pods
            self._solved[key] = result
        return self._solved[key]


def _useful(pods: Pods) -> Sequence[tuple[Supply, int]]:
    return tuple(sorted(pair for pair in pods.items() if pair[0].ranks and pair[1] > 0))
