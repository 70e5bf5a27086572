"""A quick packing: the first answer, and the last resort when the effort is spent."""

from collections.abc import Iterable, Sequence

from rayhelm.planner.solver.problem import Bin, Fill, Item, Pattern, Stock, most


def first_fit(items: Sequence[Item], pod: Bin, counts: Sequence[int]) -> Pattern:
    """Fill one pod with the items in their order."""
    room, pattern = list(pod.room), []
    for item in sorted(pod.takes):
        needs = items[item].needs
        if count := most(room, needs, counts[item]):
            pattern.append((item, count))
            for dimension, amount in needs:
                room[dimension] -= amount * count
    return tuple(pattern)


def fill_free(
    items: Sequence[Item], bins: Sequence[Bin], stock: Stock, indexes: Iterable[int]
) -> list[Fill]:
    fills: list[Fill] = []
    for index in indexes:
        while stock.free[index] and (pattern := first_fit(items, bins[index], stock.counts)):
            fills += stock.take(index, pattern, stock.free[index])
    return fills


def fill_all(items: Sequence[Item], bins: Sequence[Bin], stock: Stock) -> list[Fill]:
    """Use the free pods, then keep buying the pod that holds the most for its cost."""
    fills = fill_free(items, bins, stock, range(len(bins)))
    while stock.slots and any(stock.counts):
        offers = [
            (sum(items[item].worth * n for item, n in pattern) / pod.cost, -index, pattern)
            for index, pod in enumerate(bins)
            if stock.for_sale[index] and (pattern := first_fit(items, pod, stock.counts))
        ]
        if not offers:
            break
        _, rank, pattern = max(offers)
        fills += stock.take(-rank, pattern, stock.slots)
    return fills
