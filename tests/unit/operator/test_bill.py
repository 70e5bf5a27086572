"""The bill's arithmetic, and how `rayhelm cost` shows it."""

import json
import random

import pytest

from rayhelm.api.bill import Bill, Ledger, Rate, days_until
from rayhelm.api.times import seconds_of
from rayhelm.cli.commands.cost import lines
from rayhelm.operator.shared.bill import Meter, head_price
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod
from rayhelm.validation.check import check_cluster
from support.bills import cost_of

HOUR, DAY = 3600, 86400
MIDNIGHT = seconds_of("2027-03-01T00:00:00Z")
PRICES = {"small": 1.5, "large": 10}


def billed(bill, now):
    return cost_of(bill, now).as_dict()


def cluster_of(*types, **spec):
    cluster, findings = check_cluster("demo", {"podTypes": list(types), **spec})
    assert cluster, findings
    return cluster


CLUSTER = cluster_of(*({"name": name, "cost": cost} for name, cost in PRICES.items()))
CPU = {"name": "cpu", "CPU": 4, "memory": "8Gi"}
GPU = {"name": "gpu", "CPU": 8, "memory": "64Gi", "GPU": 1}


@pytest.mark.parametrize(
    ("types", "spec", "expected"),
    [
        ([CPU], {}, (1.25, "Default")),
        ([CPU | {"cost": 0.2}, GPU | {"cost": 9}], {}, (0.05, "HeadEstimated")),
        ([CPU | {"cost": 0.2}, CPU | {"name": "b", "cost": 0.8}], {}, (0.2, "HeadEstimated")),
        ([CPU | {"cost": 0.2}, {"name": "h", "cost": 0}], {"headPodType": "h"}, (0, "Set")),
        ([CPU], {"podDefaults": {"cost": 3}}, (3, "Set")),
    ],
)
def test_the_head_is_priced_in_the_workers_unit(types, spec, expected):
    assert head_price(cluster_of(*types, **spec)) == pytest.approx(expected)


def test_the_reader_splits_the_rates_at_midnight_and_keeps_31_days():
    bill = Bill(since=MIDNIGHT - HOUR, rates=[Rate(pod_type="a", pods=2, idle=1, price=3)])
    assert [(day.date, day.pod_types) for day in days_until(bill, MIDNIGHT + 2 * HOUR)] == [
        ("2027-02-28", {"a": [2, 6, 3]}),
        ("2027-03-01", {"a": [4, 12, 6]}),
    ]
    later = billed(bill, MIDNIGHT + 400 * DAY + HOUR)
    assert (len(later["days"]), later["podHours"]) == (31, 2 * (30 * 24 + 1))
    assert days_until(bill, bill.since - 5) == []


def test_a_hundred_types_for_a_year_stay_small_and_lose_no_cost():
    ledger, now = Ledger(), MIDNIGHT + 365 * DAY + HOUR
    for n in range(100):
        ledger.charge(Rate(pod_type=f"pod-type-{n}", pods=7, idle=3, price=n / 7), MIDNIGHT, now)
    bill = Bill(since=now, days=ledger.days(now))
    assert len(bill.model_dump_json(by_alias=True)) < 18_000
    assert billed(bill, now)["cost"] == pytest.approx(sum(range(100)) * (30 * 24 + 1))


def test_a_type_that_the_spec_has_lost_keeps_its_price_and_a_new_price_is_not_backdated():
    meter, pods = Meter(None), [Pod(name, name, scheduled=MIDNIGHT) for name in PRICES]
    meter.advance(CLUSTER, pods, {}, MIDNIGHT)
    bill = meter.advance(cluster_of({"name": "small", "cost": 2}), pods, {}, MIDNIGHT + HOUR)
    assert billed(bill, MIDNIGHT + 2 * HOUR)["cost"] == 10 + 10 + 1.5 + 2


def test_a_pod_that_vanished_unseen_counts_until_the_operator_is_back():
    stored = Meter(None).advance(CLUSTER, [Pod("a", "large", scheduled=MIDNIGHT)], {}, MIDNIGHT)
    bill = Meter(stored).advance(CLUSTER, [], {}, MIDNIGHT + HOUR)
    assert billed(bill, MIDNIGHT + DAY)["cost"] == 10


@pytest.mark.parametrize("seed", range(25))
def test_the_bill_is_price_times_time_on_a_node_across_restarts_and_gaps(seed):
    rng, now = random.Random(seed), MIDNIGHT - 200
    meter, pods, spent, most_idle = Meter(None), [], 0, 0

    def on_nodes():
        return [pod for pod in pods if pod.scheduled and not pod.ended]

    def happen():
        at = rng.randrange(len(pods) + 1)
        if at == len(pods):
            pods.append(Pod(f"pod-{now}", rng.choice(list(PRICES))))
        elif not (pod := pods[at]).scheduled:
            pods[at] = Pod(pod.name, pod.type_name, scheduled=now)
        elif not pod.ended:
            ended = {"finished": now, "ended": Fault("Exited", "")}
            pods[at] = Pod(pod.name, pod.type_name, scheduled=pod.scheduled, **ended)

    for _ in range(80):
        busy = {name: rng.randrange(3) for name in PRICES}
        stored = meter.advance(CLUSTER, pods, busy, now)
        assert billed(stored, now)["cost"] == pytest.approx(spent, abs=1e-3)
        pods[:] = [pod for pod in pods if not pod.ended]
        is_gap = rng.random() < 0.15
        if is_gap:
            meter = Meter(Bill.model_validate(json.loads(stored.model_dump_json(by_alias=True))))
        for _ in range(4 if is_gap else 1):
            seconds = rng.randrange(20, DAY // 4) if is_gap else rng.randrange(1, 10)
            spent += sum(PRICES[pod.type_name] for pod in on_nodes()) * seconds / HOUR
            now += seconds
            happen()
        most_idle = max(most_idle, billed(stored, stored.since)["idleShare"] or 0)
    assert 0 < most_idle <= 1


SCREEN = """\
demo in namespace ml: 36.00 in the last 31 days, 17% of it idle. Now 12 an hour.

DAY (UTC)   POD HOURS   COST  IDLE  # busy  . idle
2027-02-28       3.00  12.00   17%  ############...
2027-03-01       6.00  24.00   17%  #########################.....

TYPE  POD HOURS   COST  IDLE  # busy  . idle
gpu        3.00  30.00    0%  ##############################
cpu        6.00   6.00  100%  ......"""


def test_the_table_has_bars_by_day_and_by_type():
    rates = [Rate(pod_type="cpu", pods=2, idle=2, price=1)]
    rates.append(Rate(pod_type="gpu", pods=1, idle=0, price=10))
    cost = cost_of(Bill(since=MIDNIGHT - HOUR, rates=rates), MIDNIGHT + 2 * HOUR)
    assert "\n".join(lines(cost)) == SCREEN
