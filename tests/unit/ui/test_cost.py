import time

import pytest

from rayhelm.sdk.spending import Period, statement, total
from rayhelm.sdk.target import status_of
from rayhelm.sdk.totals import Spent, Totals
from rayhelm.ui import plots


def billed(name, days, prices="Set"):
    rate = {"podType": "cpu", "pods": 2, "idle": 1, "price": 3}
    bill = {"since": time.time() - 2 * 86400, "prices": prices, "rates": [rate]}
    bill["days"] = [{"date": x, "podTypes": {"cpu": [5, 10, 3], "gpu": [1, 7, 0]}} for x in days]
    metadata = {"name": name, "namespace": "ml"}
    return {"kind": "RayCluster", "metadata": metadata, "status": {"bill": bill}}


def run(user, day, cost):
    return {"metadata": {"name": "run"}, "status": {"by": user, "costByDay": {day: cost}}}


def test_the_totals_are_those_of_the_cost_command():
    days = [Period.of(f"{age}d").since for age in (9, 4, 3, 2)]
    period, runs = Period.of("5d"), [run("ci", days[0], 4), run("ci", days[1], 2)]
    runs += [run("research", days[2], 99)]
    clusters = [billed("a", days), billed("b", days[1:], "Default")]
    totals = Totals(period)
    for each in clusters:
        totals.add(each["metadata"]["name"], status_of(each).bill, runs)

    costs = [statement(each, period, runs, "user") for each in clusters]
    whole = total(costs)
    found = totals.whole.cost, totals.whole.idle, totals.cost_per_hour
    assert found == pytest.approx((whole.cost, whole.idle_cost, whole.cost_per_hour))
    for name, spent in totals.shares["user"].items():
        rows = [row.cost for each in costs for row in each.rows if row.name == name]
        assert spent.cost == pytest.approx(sum(rows))
    for parts in (totals.by_day, totals.by_type, totals.by_cluster, *totals.shares.values()):
        assert sum(each.cost for each in parts.values()) == pytest.approx(whole.cost)
    assert "default prices" in totals.note


def test_each_day_has_a_bar_under_round_ticks():
    period = Period.of("2d", "9999-01-01")
    days = plots.by_day({period.since: Spent(cost=1500, idle=300)}, period)
    assert [(bar.busy, bar.idle) for bar in days.bars] == [(80, 20), (0, 0), (0, 0)]
    assert [label for label, _ in days.ticks] == ["0", "500", "1k", "1.5k"]


def test_the_cheapest_share_a_bar_and_what_is_nobodys_comes_last():
    spent = {"(idle)": Spent(50, 50)} | {f"job-{n}": Spent(n) for n in range(11)}
    bars = plots.dearest(spent)
    assert [bar.name for bar in bars[-3:]] == ["job-4", "(3 more)", "(idle)"]
    assert sum(bar.spent.cost for bar in bars) == 105
