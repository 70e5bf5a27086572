"""`maxCost` and `spareWorkers` in the planner and in `rayhelm plan`."""

import itertools
import json
import random
from dataclasses import replace

import pytest

from rayhelm.cli.main import main
from rayhelm.planner import Demand, Gang, NodeState, plan, with_spares
from support.planning import launched, node, node_type, random_case, shape, tasks

SMALL, BIG = node_type("small", 1, CPU=1), node_type("big", 3, CPU=4)


def held(result):
    return sum(unmet.count for unmet in result.held)


@pytest.mark.parametrize("seed", range(60))
def test_one_shape_runs_as_many_tasks_as_any_choice_of_pods(seed):
    rng = random.Random(seed)
    types = [
        node_type(name, rng.randint(1, 12), 5, priority=rng.randint(0, 1), CPU=rng.randint(1, 9))
        for name in "abc"
    ]
    count, money, slots = rng.randint(1, 60), rng.randint(0, 50), rng.choice([None, 15])
    most = max(
        sum(n * each.resources["CPU"] for n, each in zip(pods, types, strict=True))
        for pods in itertools.product(range(6), repeat=3)
        if sum(n * each.cost for n, each in zip(pods, types, strict=True)) <= money
    )

    result = plan(types, [], tasks(count, CPU=1), slots, money)

    assert result.cost <= money
    assert count - held(result) == min(count, most)


@pytest.mark.parametrize("seed", range(25))
def test_a_plan_stays_within_the_limit_and_the_next_one_agrees(seed):
    types, counts = random_case(seed)
    demand = Demand(counts)
    whole = plan(types, [], demand, None)
    money = whole.cost * random.Random(seed).uniform(0.1, 0.95)

    result = plan(types, [], demand, None, money)
    pods = launched(types, result.launch)
    again = plan(types, pods, demand, None, money)

    assert result.cost <= money
    assert all("maxCost" in unmet.reason for unmet in result.held)
    assert (again.launch, again.needed) == ({}, {pod.name for pod in pods})
    assert plan(types, [], demand, None, 10 * whole.cost).cost == whole.cost


def test_leaving_pods_and_minimums_are_paid_for_first():
    types = [replace(SMALL, min_workers=3), BIG]
    leaving = [node("old", BIG, NodeState.LEAVING)]
    assert plan(types, leaving, tasks(50, CPU=1), None, 5).launch == {"small": 2}
    assert plan(types, leaving, tasks(50, CPU=1), None, 9).launch == {"small": 3, "big": 1}


def test_a_group_is_paid_for_whole_or_not_at_all():
    small, large = (
        Gang.placement_group(f"{n}", "STRICT_SPREAD", [shape(CPU=4)] * n) for n in (2, 3)
    )
    result = plan([SMALL, BIG], [], Demand(gangs=(large, small)), None, 11)
    assert (result.launch, [unmet.demand for unmet in result.held]) == ({"big": 2}, [large])
    assert "maxCost (11)" in result.held[0].reason


@pytest.mark.parametrize(
    ("least", "work", "max_workers", "max_cost", "pods"),
    [
        (0, 0, None, None, 2),
        (3, 0, None, None, 3),
        (1, 3, None, None, 5),
        (0, 3, 4, None, 4),
        (0, 3, None, 3, 3),
    ],
)
def test_spares_come_on_top_of_work_and_within_the_limits(least, work, max_workers, max_cost, pods):
    types = [replace(SMALL, spare_workers=2, min_workers=least)]
    inputs = types, [], tasks(work, CPU=1), max_workers, max_cost
    assert with_spares(*inputs, plan(*inputs)).launch == {"small": pods}


def test_the_command_shows_the_limit_the_spares_and_a_schedule(tmp_path, capsys):
    values = tmp_path / "values.yaml"
    values.write_text("""
maxCost: 5
schedules: {office: {from: 8:45, to: 18:00, minWorkers: {cpu: 3}}}
podTypes: {cpu: {cost: 1, maxWorkers: 9, spareWorkers: 1}}
""")

    def planned(*flags):
        assert main(["plan", str(values), "-o", "json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    assert planned()["reasons"] == {"cpu": "spareWorkers is 1"}
    assert planned("--schedule=office")["launch"] == {"cpu": 3}
    reason = "more would pass the cluster's maxCost (5)"
    assert planned("--demand=7:CPU=1")["held"] == [
        {"demand": "CPU=1", "count": 2, "reason": reason}
    ]
    assert main(["plan", str(values), "--schedule=night"]) != 0
    assert "schedules: office" in capsys.readouterr().err
