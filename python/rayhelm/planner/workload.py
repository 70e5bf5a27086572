"""Ray's demand in the solver's terms, and pods as that demand sees them."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rayhelm.api.demand import Bundles, Gang, Labels, Resources, Shape, Unmet
from rayhelm.planner import catalog
from rayhelm.planner.infeasible import why_infeasible
from rayhelm.planner.model import Node, NodeType
from rayhelm.planner.solver import Item, Needs, most

RAY_UNITS = 10_000
"""Ray counts resources in ten-thousandths."""
_FREE = 1e-4  # Of the cheapest type. A pod that is free is still not launched for nothing.
_WORTH_RANGE = (4.0, 4000.0)
_COUNTLESS = 10**6
_MOST_SHAPES_TO_COARSEN = 32  # With more, hardly two nodes come out alike.

Rank = tuple[int, bool, int]
"""How well a type suits a shape, the least first: selector, idle accelerator, minus priority."""


class Supply(NamedTuple):
    """Pods that are alike for one workload, whether they run, start or could be launched."""

    type_name: str
    room: tuple[int, ...]
    bits: int
    """`takes` as a bit for each item, which unlike a set can be sorted."""
    takes: frozenset[int]
    """The items that fit."""
    fallbacks: tuple[tuple[int, int], ...]
    """The items whose preferred labels it lacks, each with the selector that it meets."""
    cost: float

    def only(self, items: Iterable[int]) -> "Supply":
        takes = self.takes.intersection(items)
        return self._replace(bits=sum(1 << item for item in takes), takes=takes)


class Workload:
    """Waiting work, or the floor. Items are the tasks' shapes, followed by the gangs' bundles."""

    def __init__(
        self,
        tasks: Mapping[Shape, int],
        gangs: Iterable[Gang],
        types: Mapping[str, NodeType],
        nodes: Sequence[Node],
        *,
        is_floor: bool = False,
    ) -> None:
        self.is_floor = is_floor
        self.infeasible: list[Unmet] = []
        self._types, self._nodes = types, nodes
        self._possible: dict[Shape, bool] = {}
        self._supplies: dict[object, Supply] = {}
        self._ranks: dict[Supply, dict[int, Rank]] = {}
        self._by_labels: dict[object, tuple[int, tuple[tuple[int, int], ...]]] = {}
        self._sets: dict[int, frozenset[int]] = {}
        costs = [each.cost for each in types.values() if each.cost] or [1.0]
        self._least_cost, self._dearest = _FREE * min(costs), max(costs)

        waiting = self._possible_tasks(tasks)
        groups = self._possible_gangs(gangs)
        bundles = sorted({shape for _, parts in groups for shape, _ in parts})
        item_of = {shape: item for item, shape in enumerate(bundles, start=len(waiting))}
        self.shapes = [*waiting, *bundles]
        self.task_counts = (*waiting.values(), *[0] * len(bundles))
        self.bundle_items = frozenset(item_of.values())
        self.gangs = [(gang, [(item_of[s], n) for s, n in parts]) for gang, parts in groups]

        # A dimension is a resource, in steps of what all shapes ask of it, or an anti-affinity.
        asked = [{name: _units(name, n) for name, n in shape.resources} for shape in self.shapes]
        names = sorted({name for needs in asked for name in needs})
        self._steps = {name: math.gcd(*(needs.get(name, 0) for needs in asked)) for name in names}
        self._apart = sorted({shape.anti_affinity for shape in self.shapes} - {""})
        self._label_keys = sorted(
            {rule.key for shape in self.shapes for rules in shape.selectors for rule in rules}
        )
        dimension = {name: index for index, name in enumerate(names)}
        apart = {name: index for index, name in enumerate(self._apart, start=len(names))}
        self._needs = [
            tuple((dimension[name], n // self._steps[name]) for name, n in needs.items())
            + (((apart[shape.anti_affinity], 1),) if shape.anti_affinity else ())
            for shape, needs in zip(self.shapes, asked, strict=True)
        ]
        self._thresholds = _thresholds(self._needs)
        self.items = [Item(*pair) for pair in zip(self._needs, self._worths(), strict=True)]

    def counts(self, gangs: Iterable[int], *, tasks: bool = True) -> tuple[int, ...]:
        counts = list(self.task_counts) if tasks else [0] * len(self.shapes)
        for index in gangs:
            for item, count in self.gangs[index][1]:
                counts[item] += count
        return tuple(counts)

    def new_pod(self, node_type: NodeType) -> Supply:
        return self.supply(node_type.name, node_type.resources, node_type.labels, {})

    def supply(
        self,
        type_name: str,
        free: Resources,
        labels: Labels,
        groups: Labels,
        *,
        coarse: bool = False,
    ) -> Supply:
        """`coarse` gives up a little room, so that thousands of busy nodes fall into few kinds."""
        room = [
            max(0, round(catalog.amount_of(free, name) * RAY_UNITS)) // step
            for name, step in self._steps.items()
        ]
        room += [int(name not in groups) for name in self._apart]
        if coarse and len(self.shapes) <= _MOST_SHAPES_TO_COARSEN:
            room = self._coarse(room)
        key = (type_name, *room, *map(labels.get, self._label_keys))
        if key not in self._supplies:
            self._supplies[key] = self._supply(type_name, tuple(room), labels)
        return self._supplies[key]

    def ranks(self, pod: Supply) -> dict[int, Rank]:
        """Return how well the pod suits each item that it takes."""
        if pod not in self._ranks:
            node_type, fallbacks = self._type(pod.type_name), dict(pod.fallbacks)
            own = {name for name in catalog.ACCELERATORS if node_type.resources.get(name)}
            self._ranks[pod] = {
                item: (
                    fallbacks.get(item, 0),
                    bool(own) and own.isdisjoint(dict(self.shapes[item].resources)),
                    -node_type.priority,
                )
                for item in sorted(pod.takes)
            }
        return self._ranks[pod]

    def _type(self, name: str) -> NodeType:
        return self._types.get(name) or NodeType(name, {}, cost=self._dearest)

    def _coarse(self, room: list[int]) -> list[int]:
        """Return the least room that holds as many of each single shape."""
        least = [0] * len(room)
        for needs in self._needs:
            if count := most(room, needs, _COUNTLESS):
                for dimension, amount in needs:
                    least[dimension] = max(least[dimension], amount * count)
        return least

    def _supply(self, type_name: str, room: tuple[int, ...], labels: Labels) -> Supply:
        bits, fallbacks = self._matching(labels)
        for dimension, (amounts, too_large) in self._thresholds.items():
            bits &= ~too_large[bisect.bisect_right(amounts, room[dimension])]
        if bits not in self._sets:
            digits = reversed(f"{bits:b}")
            self._sets[bits] = frozenset([item for item, bit in enumerate(digits) if bit == "1"])
        takes, cost = self._sets[bits], max(self._least_cost, self._type(type_name).cost)
        fallbacks = tuple(pair for pair in fallbacks if pair[0] in takes)
        return Supply(type_name, room, bits, takes, fallbacks, cost)

    def _matching(self, labels: Labels) -> tuple[int, tuple[tuple[int, int], ...]]:
        """Return a bit for each item that accepts the labels, and those that prefer others."""
        key = tuple(map(labels.get, self._label_keys))
        if key not in self._by_labels:
            met = [catalog.selector_index(shape, labels) for shape in self.shapes]
            self._by_labels[key] = (
                sum(1 << item for item, selector in enumerate(met) if selector is not None),
                tuple((item, selector) for item, selector in enumerate(met) if selector),
            )
        return self._by_labels[key]

    def _worths(self) -> list[float]:
        """Weigh each item by its share of the pod that suits it best, for when not all fit."""
        shares: dict[int, float] = {}
        for pod in map(self.new_pod, self._types.values()):
            for item in pod.takes:
                share = pod.cost / most(pod.room, self._needs[item], _COUNTLESS)
                shares[item] = min(share, shares.get(item, share))
        least, greatest = _WORTH_RANGE
        unit = max(min(shares.values(), default=1.0), max(shares.values(), default=0) / 1000)
        worths = (least * shares.get(item, 0.0) / unit for item in range(len(self.shapes)))
        return [min(greatest, max(least, worth)) for worth in worths]

    def _is_possible(self, shape: Shape) -> bool:
        if shape not in self._possible:
            self._possible[shape] = any(
                catalog.could_hold(shape, each.resources, each.labels)
                for each in self._types.values()
            ) or any(
                catalog.could_hold(shape, node.total, catalog.labels_of(node))
                for node in self._nodes
                if node.total
            )
        return self._possible[shape]

    def _possible_tasks(self, tasks: Mapping[Shape, int]) -> dict[Shape, int]:
        possible = {}
        for shape, count in sorted(tasks.items()):
            if count > 0 and self._is_possible(shape):
                possible[shape] = count
            elif count > 0:
                reason = why_infeasible(shape, self._types.values())
                self.infeasible.append(Unmet(shape, count, reason, floor=self.is_floor))
        return possible

    def _possible_gangs(self, gangs: Iterable[Gang]) -> list[tuple[Gang, Bundles]]:
        possible = []
        for gang in sorted(gang for gang in gangs if any(gang.options)):
            options = [joined_bundles(option) for option in gang.options if option]
            fitting = [parts for parts in options if all(self._is_possible(s) for s, _ in parts)]
            if fitting:
                possible.append((gang, fitting[0]))
            else:
                culprit = next(shape for shape, _ in options[0] if not self._is_possible(shape))
                reason = why_infeasible(culprit, self._types.values())
                self.infeasible.append(Unmet(gang, 1, reason, culprit=culprit))
        return possible


def _thresholds(needs: Sequence[Needs]) -> dict[int, tuple[list[int], list[int]]]:
    """For each dimension: the amounts asked in order, and the bits of the items from each on."""
    asked: dict[int, list[tuple[int, int]]] = {}
    for item, own in enumerate(needs):
        for dimension, amount in own:
            asked.setdefault(dimension, []).append((amount, item))
    result = {}
    for dimension, pairs in asked.items():
        pairs.sort()
        bits = itertools.accumulate((1 << item for _, item in reversed(pairs)), initial=0)
        result[dimension] = [amount for amount, _ in pairs], list(bits)[::-1]
    return result


def _units(name: str, amount: float) -> int:
    if name in catalog.ACCELERATORS and amount < 1:
        # A share never spans two devices, so 0.6 of a GPU takes up a whole one.
        return max(1, RAY_UNITS // int(1 / amount + 1e-6))
    return max(1, round(amount * RAY_UNITS))


def joined_bundles(bundles: Bundles) -> Bundles:
    """Make one bundle of those that must share a node."""
    parts = Counter({shape: count for shape, count in bundles if not shape.affinity})
    for name in {shape.affinity for shape, _ in bundles} - {""}:
        members = [(shape, count) for shape, count in bundles if shape.affinity == name]
        total: dict[str, float] = {}
        for shape, count in members:
            for resource, amount in shape.resources:
                total[resource] = round(total.get(resource, 0.0) + amount * count, 4)
        for resource in total.keys() & catalog.ACCELERATORS:
            asked = [(dict(shape.resources).get(resource, 0.0), n) for shape, n in members]
            if (devices := _devices(asked)) > 1:
                total[resource] = devices
        rules = {rule for shape, _ in members for first in shape.selectors[:1] for rule in first}
        parts[Shape.of(total, [rules])] += 1
    return tuple(sorted(parts.items()))


def _devices(asked: Iterable[tuple[float, int]]) -> int:
    """Count the devices that these amounts take, the largest first: a share never spans two."""
    free: Counter[int] = Counter()  # Devices, by the room left on them.
    for amount, count in sorted(asked, reverse=True):
        units = round(amount * RAY_UNITS)
        if units >= RAY_UNITS:
            free[0] += math.ceil(amount) * count
            continue
        for _ in range(count if units else 0):
            room = min((room for room in +free if room >= units), default=RAY_UNITS)
            free[room] -= room < RAY_UNITS
            free[room - units] += 1
    return free.total()


def without_names(bundles: Iterable[tuple[Shape, int]]) -> Bundles:
    """Return a key under which gangs that differ only in their id are equal."""
    return tuple((replace(s, anti_affinity=s.anti_affinity[:1]), n) for s, n in bundles)
