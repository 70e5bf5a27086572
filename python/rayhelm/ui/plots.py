"""The geometry of the cost plots, in percent of their size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from rayhelm.sdk.shares import IDLE, OTHER
from rayhelm.sdk.spending import Period
from rayhelm.sdk.totals import Spent

_MOST_BARS = 8


@dataclass(frozen=True)
class Bar:
    name: str
    spent: Spent
    busy: float
    idle: float

    @classmethod
    def of(cls, name: str, spent: Spent, full: float) -> "Bar":
        busy, idle = (100 * part / (full or 1) for part in (spent.cost - spent.idle, spent.idle))
        return cls(name, spent, round(max(busy, 0), 1), round(idle, 1))


@dataclass(frozen=True)
class Days:
    bars: list[Bar]
    ticks: list[tuple[str, float]]
    """A label, and its height."""


def by_day(spent: Mapping[str, Spent], period: Period) -> Days:
    """A day without a bill has its place too. Those still to come have none."""
    first = date.fromisoformat(period.since)
    last = date.fromisoformat(min(period.until, Period.of().until))
    dates = [str(first + timedelta(days)) for days in range((last - first).days + 1)]
    highest = max((each.cost for each in spent.values()), default=0) or 1
    step = _round_step(highest / 4)
    steps = math.ceil(highest / step)
    return Days(
        [Bar.of(each, spent.get(each, Spent()), steps * step) for each in dates],
        [(_label(n * step), round(100 * n / steps, 1)) for n in range(steps + 1)],
    )


def dearest(spent: Mapping[str, Spent]) -> list[Bar]:
    """The cheapest share one bar, so that all still add up. What is nobody's comes last."""
    named = [(name, x) for name, x in spent.items() if x.cost and name not in (OTHER, IDLE)]
    rows = sorted(named, key=lambda row: (-row[1].cost, row[0]))
    if len(rows) > _MOST_BARS:
        rest = [each for _, each in rows[_MOST_BARS - 1 :]]
        together = Spent(sum(x.cost for x in rest), sum(x.idle for x in rest))
        rows[_MOST_BARS - 1 :] = [(f"({len(rest):,} more)", together)]
    rows += [(name, spent[name]) for name in (OTHER, IDLE) if name in spent]
    full = max((each.cost for _, each in rows), default=0)
    return [Bar.of(name, each, full) for name, each in rows]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _label(value: float) -> str:
    for suffix, size in (("M", 10**6), ("k", 10**3)):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
