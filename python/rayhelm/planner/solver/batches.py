"""Cuts a problem of any size down to pieces that the search can afford."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from rayhelm.planner.solver.greedy import fill_free
from rayhelm.planner.solver.problem import Bin, Effort, Fill, Item, Stock, most
from rayhelm.planner.solver.search import Search

FULL_EFFORT = 120_000
_MOST_ITEMS = 12
_MOST_FREE_BINS = 12


@dataclass(frozen=True)
class Packing:
    used: list[int]
    """For each bin, the pods that hold something."""
    placed: list[Counter[int]]
    """For each bin, the items on all its pods."""
    left: tuple[int, ...]


def pack(
    items: Sequence[Item],
    counts: Sequence[int],
    bins: Sequence[Bin],
    slots: int,
    first: Collection[int] = (),
    effort: int = FULL_EFFORT,
) -> Packing:
    """Place as much as possible, at the least cost, buying at most `slots` pods.

    The items in `first` are placed before any other is looked at.
    """
    used, placed, left = [0] * len(bins), [Counter[int]() for _ in bins], list(counts)
    # The bins, followed by the pods that earlier batches left partly filled.
    pool, origin = list(bins), list(range(len(bins)))
    batches = list(_batches(items, counts, bins, first))
    for batch in batches:
        share = Effort(effort // len(batches))
        fills = _pack_batch(items, left, batch, pool, slots, share, batch is not batches[-1])
        for index, pattern, pods in fills:
            pod, room = pool[index], list(pool[index].room)
            for item, count in pattern:
                left[item] -= count * pods
                placed[origin[index]][item] += count * pods
                for dimension, amount in items[item].needs:
                    room[dimension] -= amount * count
            if index < len(bins):
                used[index] += pods
                slots -= pods if pod.cost else 0
            pool[index] = pod._replace(pods=pod.pods - pods)
            pool.append(Bin(tuple(room), pod.takes, pods, 0.0))
            origin.append(origin[index])
    return Packing(used, placed, tuple(left))


def _batches(
    items: Sequence[Item], counts: Sequence[int], bins: Sequence[Bin], first: Collection[int]
) -> Iterator[list[int]]:
    """Yield the items that some bin takes: the choosiest first, and then the largest."""
    choices = Counter(item for takes in {pod.takes for pod in bins} for item in takes)
    waiting = [item for item in choices if counts[item]]
    waiting.sort(key=lambda item: (choices[item], -items[item].worth, item))
    for stage in ([i for i in waiting if i in first], [i for i in waiting if i not in first]):
        for start in range(0, len(stage), _MOST_ITEMS):
            yield stage[start : start + _MOST_ITEMS]


def _pack_batch(
    items: Sequence[Item],
    counts: Sequence[int],
    batch: Sequence[int],
    pool: Sequence[Bin],
    slots: int,
    effort: Effort,
    more_to_come: bool,
) -> list[Fill]:
    own = [items[item] for item in batch]
    bins, places, sizes = [], [], []
    for place, pod in enumerate(pool):
        fitting = {
            k: count
            for k, item in enumerate(batch if pod.pods else ())
            if item in pod.takes and (count := most(pod.room, own[k].needs, counts[item]))
        }
        if fitting:
            bins.append(pod._replace(takes=frozenset(fitting)))
            places.append(place)
            sizes.append(pod.pods * sum(own[k].worth * n for k, n in fitting.items()))
    stock = Stock.of([counts[item] for item in batch], bins, slots)

    # Thousands of busy nodes each have a scrap of room; first fit is good enough for scraps.
    free = sorted((k for k, pod in enumerate(bins) if not pod.cost), key=sizes.__getitem__)
    fills = fill_free(own, bins, stock, free[:-_MOST_FREE_BINS])
    rest = free[-_MOST_FREE_BINS:] + [k for k, pod in enumerate(bins) if pod.cost]
    main = [bins[k] for k in rest]
    found = _pack_frugally(own, main, stock.counts, effort) if more_to_come else None
    if found is None:
        found = Search(own, main, Stock.of(stock.counts, main, slots), effort).run()
    fills += [fill._replace(bin=rest[fill.bin]) for fill in found]
    return [
        Fill(places[index], tuple((batch[k], count) for k, count in pattern), pods)
        for index, pattern, pods in fills
    ]


def _pack_frugally(
    items: Sequence[Item], bins: Sequence[Bin], counts: Sequence[int], effort: Effort
) -> list[Fill] | None:
    """Use the free pods as sparingly as if they were bought. Return None if they do not suffice.

    Otherwise an early batch spreads out, and the later ones no longer fit the pods meant for all.
    """
    priced = [pod._replace(pods=0) if pod.cost else pod._replace(cost=pod.reserve) for pod in bins]
    if not any(pod.cost and pod.pods for pod in priced):
        return None
    stock = Stock.of(counts, priced, sum(pod.pods for pod in priced))
    fills = Search(items, priced, stock, Effort(effort.left)).run()
    placed = sum(count * pods for _, pattern, pods in fills for _, count in pattern)
    return fills if placed == sum(counts) else None
