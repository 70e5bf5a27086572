"""A bill's rows, whatever its runs claim."""

import random
from decimal import Decimal

import pytest

from rayhelm.api.bill import Bill, Day
from rayhelm.api.times import seconds_of
from rayhelm.cli.commands.cost import lines
from rayhelm.sdk.shares import GROUPINGS, shares
from support.bills import cost_of

DATES = [f"2026-03-0{n}" for n in range(1, 6)]


def a_run(name, by_day, user=None):
    return {"metadata": {"name": name}, "status": {"costByDay": by_day, "by": user}}


def exactly(amount):
    return Decimal(f"{amount:.6f}")


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("seed", range(60))
def test_the_rows_add_up_to_the_bill_and_none_is_negative(seed, by):
    rng = random.Random(seed)

    def amount(most):
        return round(rng.choice([0, most, rng.uniform(0, most)]), 6)

    def pod_type():
        return [1, cost := amount(10 ** rng.randint(-4, 5)), amount(cost)]

    days = [
        Day(date=date, pod_types={name: pod_type() for name in "abc"[: rng.randint(1, 3)]})
        for date in rng.sample(DATES, rng.randint(0, 4))
    ]
    users, most = [None, "ann", "(idle)"], 10 ** rng.randint(-5, 5)
    runs = [
        a_run(f"run-{n}", {date: amount(most) for date in rng.sample(DATES, 2)}, rng.choice(users))
        for n in range(rng.randrange(30))
    ]

    cost = cost_of(Bill(since=0, days=days), seconds_of(f"{DATES[-1]}T12:00:00Z"), runs, by)

    assert sum(exactly(each.cost) for each in cost.rows) == exactly(cost.cost)
    assert min(each.cost for each in cost.rows) >= 0
    assert [each.name for each in cost.rows[-2:]] == ["(other)", "(idle)"]
    assert cost.rows[-1].cost <= cost.idle_cost
    assert len(cost.days) == len(days)
    headline, _, _, *shown = (line.replace(",", "").split() for line in lines(cost))
    assert sum(Decimal(words[-2]) for words in shown) == Decimal(headline[4])


@pytest.mark.parametrize(
    ("claims", "expected"),
    [((3, 1), [3, 1, 2, 4]), ((6, 2), [6, 2, 0, 2]), ((15, 5), [7.5, 2.5, 0, 0])],
)
def test_runs_keep_their_cost_for_as_long_as_the_bill_has_it(claims, expected):
    day = Day(date=DATES[0], pod_types={"cpu": [1, 10, 4]})
    runs = [a_run(f"run-{n}", {DATES[0]: x, DATES[1]: 99}) for n, x in enumerate(claims)]
    assert [cost for _, cost in shares([day], runs, "run")] == expected
