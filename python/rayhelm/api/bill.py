"""`status.bill`: totals up to a moment, and the rates from then on. Its reader adds the rest."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from rayhelm.api.fields import StatusModel
from rayhelm.api.times import timestamp

DAYS_KEPT = 31
OTHER_TYPES = "(other)"
Prices = Literal["Default", "Set", "HeadEstimated"]
_DAY, _HOUR = 86400, 3600
_MOST_TYPES_A_DAY = 10


class Rate(StatusModel):
    pod_type: str
    pods: int
    """Those on a node."""
    idle: int
    price: float
    """Of one pod for an hour."""


class Day(StatusModel):
    date: str
    """In UTC."""
    pod_types: dict[str, Annotated[list[float], Field(min_length=3, max_length=3)]]
    """Pod hours, their cost, and the idle part of that cost."""


class Bill(StatusModel):
    since: float
    """When `days` end and `rates` begin, in seconds since the epoch."""
    prices: Prices = "Default"
    """`HeadEstimated`: the worker types have a `cost`, and the head's is derived from it."""
    rates: list[Rate] = []
    days: list[Day] = []


class Ledger:
    """A bill's days, to add to."""

    def __init__(self, days: Iterable[Day] = ()) -> None:
        self._days = {day.date: dict(day.pod_types) for day in days}

    def charge(self, rate: Rate, start: float, end: float) -> None:
        start = max(start, end - DAYS_KEPT * _DAY)
        while start < end:
            stop = min(end, (start // _DAY + 1) * _DAY)
            hours = (stop - start) / _HOUR
            price = hours * rate.price
            amounts = [hours * rate.pods, price * rate.pods, price * rate.idle]
            day = self._days.setdefault(_date(start), {})
            day[rate.pod_type] = added([amounts, day.get(rate.pod_type, [0, 0, 0])])
            start = stop

    def days(self, now: float) -> list[Day]:
        """The last 31, oldest first. The cheapest types of a past day share one entry."""
        first, today = _date(now - (DAYS_KEPT - 1) * _DAY), _date(now)
        self._days = {
            date: _folded(types) if date < today else types
            for date, types in sorted(self._days.items())
            if date >= first
        }
        return [
            Day(date=date, pod_types={k: [round(x, 6) for x in v] for k, v in types.items()})
            for date, types in self._days.items()
        ]


def days_until(bill: Bill, now: float) -> list[Day]:
    ledger = Ledger(bill.days)
    for rate in bill.rates:
        ledger.charge(rate, bill.since, now)
    return ledger.days(now)


def added(amounts: Iterable[list[float]]) -> list[float]:
    return [sum(column) for column in zip([0, 0, 0], *amounts, strict=True)]


def _folded(types: dict[str, list[float]]) -> dict[str, list[float]]:
    if len(types) <= _MOST_TYPES_A_DAY + 1:
        return types
    names = sorted(types, key=lambda name: (name == OTHER_TYPES, -types[name][1]))
    rest = added(types[name] for name in names[_MOST_TYPES_A_DAY:])
    return {name: types[name] for name in names[:_MOST_TYPES_A_DAY]} | {OTHER_TYPES: rest}


def _date(seconds: float) -> str:
    # Whole seconds, because a time just before midnight would be rounded up.
    return timestamp(seconds // 1)[:10]
