"""The most valuable way to fill one pod."""

from collections.abc import Sequence
from typing import NamedTuple

from rayhelm.planner.solver.problem import Effort, Needs, Pattern, most
from rayhelm.planner.solver.simplex import TOLERANCE, LinearProgram

# Counts are tried this far from the fractional optimum, so a pod's size does not set the effort.
_OFFSETS = (0, 1, -1, 2, -2, 3, -3, 4, -4)
_MOST_STEPS = 300


class Candidate(NamedTuple):
    item: int
    needs: Needs
    limit: int
    value: float


def best_pattern(
    room: Sequence[int], candidates: Sequence[Candidate], to_beat: float, effort: Effort
) -> Pattern:
    """Return the best pattern found that is worth more than `to_beat`, or an empty one."""
    effort.left -= 3
    if sum(each.limit * each.value for each in candidates) <= to_beat:
        return ()
    if len(candidates) == 1:
        return ((candidates[0].item, candidates[0].limit),)
    prices, ideal = _relax(room, candidates, effort)
    # What an item is worth beyond the price of its room. Firm choices are made first.
    margins = [each.value - sum(prices[d] * n for d, n in each.needs) for each in candidates]
    order = sorted(range(len(candidates)), key=lambda k: (-round(abs(margins[k]), 9), ideal[k]))
    best_value, steps = to_beat, 0
    chosen: list[tuple[int, int]] = []
    found: Pattern = ()

    def search(depth: int, left: list[int], value: float, ceiling: float) -> None:
        nonlocal found, best_value, steps
        steps += 1
        k = order[depth]
        item, needs, limit, each = candidates[k]
        fitting = most(left, needs, limit)
        if depth == len(order) - 1:
            if value + fitting * each > best_value:
                best_value = value + fitting * each + TOLERANCE
                found = tuple(sorted(pair for pair in (*chosen, (item, fitting)) if pair[1]))
            return
        centre = min(fitting, ideal[k])
        ceiling -= max(0.0, margins[k]) * limit
        for offset in _OFFSETS:
            count = centre + offset
            reach = ceiling + margins[k] * count
            if 0 <= count <= fitting and reach > best_value and steps < _MOST_STEPS:
                rest = left[:]
                for dimension, amount in needs:
                    rest[dimension] -= amount * count
                chosen.append((item, count))
                search(depth + 1, rest, value + count * each, reach)
                chosen.pop()

    ceiling = sum(price * room[dimension] for dimension, price in prices.items())
    ceiling += sum(max(0.0, m) * each.limit for m, each in zip(margins, candidates, strict=True))
    search(0, list(room), 0.0, ceiling)
    effort.left -= 2 * steps
    return found


def _relax(
    room: Sequence[int], candidates: Sequence[Candidate], effort: Effort
) -> tuple[dict[int, float], list[int]]:
    """Allow fractions; return each dimension's price, and each item's count rounded down."""
    dimensions = sorted({dimension for each in candidates for dimension, _ in each.needs})
    row_of = {dimension: row for row, dimension in enumerate(dimensions)}
    program = LinearProgram([1.0] * len(dimensions) + [each.limit for each in candidates], effort)
    columns = [
        program.add(each.value, [*((row_of[d], n / room[d]) for d, n in each.needs), (row, 1.0)])
        for row, each in enumerate(candidates, start=len(dimensions))
    ]
    program.solve()
    effort.left -= 10 + 6 * len(candidates)
    values = program.values()
    prices = {d: max(0.0, program.duals[row]) / room[d] for d, row in row_of.items()}
    return prices, [int(values.get(column, 0.0) + 1e-6) for column in columns]
