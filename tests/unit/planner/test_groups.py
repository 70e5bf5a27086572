"""Types with `hosts` are bought and kept in whole groups."""

import itertools
import random
from dataclasses import replace

import pytest

from rayhelm.api.labels import HOST_GROUP, HOST_INDEX
from rayhelm.planner import Demand, Gang, LabelRule, NodeState, Shape, pace, plan, with_spares
from rayhelm.planner.catalog import as_host, new_pods
from support.planning import exact_cost, node_type, shape, tasks

HEAD_RESOURCE = "TPU-v6e-16-head"


def grouped(name, hosts, cost=1, max_workers=100, first_host=None, **keys):
    return replace(
        node_type(name, cost, max_workers - max_workers % hosts, **keys),
        hosts=hosts,
        first_host=first_host or {},
        group_labels=(HOST_GROUP,),
        index_labels=(HOST_INDEX,),
    )


def group(kind, name, state=NodeState.JOINED):
    hosts = (replace(each, state=state) for each in new_pods(kind, kind.hosts, name))
    return [as_host(each, kind) if state is NodeState.JOINED else each for each in hosts]


def names(nodes):
    return {each.name for each in nodes}


def gang(count, strategy="STRICT_SPREAD", locality=HOST_GROUP, name="a", **resources):
    return Gang.placement_group(name, strategy, [shape(**resources)] * count, locality)


FOUR = grouped("four", 4, CPU=1)
SINGLE = node_type("single", 1.5, CPU=1)
SLICE = grouped("slice", 4, 30, 8, first_host={HEAD_RESOURCE: 1}, CPU=8, TPU=4)


@pytest.mark.parametrize(
    ("count", "launch"),
    [(2, {"single": 2}), (3, {"four": 4}), (5, {"four": 4, "single": 1}), (7, {"four": 8})],
)
def test_the_cheapest_mix_of_groups_and_single_pods(count, launch):
    assert plan([FOUR, SINGLE], [], tasks(count, CPU=1), None).launch == launch


def test_priority_comes_before_the_cost_of_a_part_of_a_group():
    result = plan([replace(FOUR, priority=1), SINGLE], [], tasks(1, CPU=1), None)
    assert result.launch == {"four": 4}
    assert result.reasons["four"].endswith("in groups of 4")


@pytest.mark.parametrize(("max_workers", "max_cost"), [(7, None), (None, 7.9)])
def test_a_limit_leaves_no_part_of_a_group_and_other_types_use_what_is_left(max_workers, max_cost):
    alone = plan([FOUR], [], tasks(20, CPU=1), max_workers, max_cost)
    assert (alone.launch, [each.count for each in alone.held]) == ({"four": 4}, [16])

    mixed = plan([FOUR, SINGLE], [], tasks(20, CPU=1), max_workers, max_cost)
    assert mixed.launch.get("four", 0) % 4 == 0
    assert sum(mixed.launch.values()) == (7 if max_workers else 6)


def test_within_a_cost_limit_one_task_still_gets_its_group():
    types = [grouped("gpu", 2, 5, GPU=1), node_type("cpu", 8, CPU=1)]
    demand = Demand({shape(GPU=1): 1, shape(CPU=1): 1})
    assert plan(types, [], demand, None, max_cost=10).launch in ({"cpu": 1}, {"gpu": 2})
    assert plan(types, [], tasks(1, GPU=1), None, max_cost=9).launch == {}
    assert plan(types, [], demand, None, max_cost=18).launch == {"cpu": 1, "gpu": 2}


def test_one_needed_or_busy_host_keeps_its_group_and_no_other():
    first, second = group(FOUR, "a"), group(FOUR, "b")
    assert plan([FOUR], first + second, Demand(floor={shape(CPU=1): 1}), None).needed == names(
        first
    )

    second[3] = replace(second[3], busy=True)
    assert plan([FOUR], first + second, Demand(), None).needed == names(second)


def test_minimums_spares_and_pacing_keep_groups_whole():
    assert plan([replace(FOUR, min_workers=1)], [], Demand(), None).launch == {"four": 4}

    types, demand = [replace(FOUR, spare_workers=4)], tasks(1, CPU=1)
    result = with_spares(types, [], demand, None, None, plan(types, [], demand, None))
    assert result.launch == {"four": 8}

    assert pace({"four": 12, "big": 16}, [], 1, {"four": 4, "big": 8}) == {"four": 4, "big": 8}


def test_bundles_within_one_group_take_a_group_though_single_pods_are_cheaper():
    types = [FOUR, grouped("two", 2, 1.1, CPU=1), node_type("cheap", 0.1, CPU=1)]
    assert plan(types, [], Demand(gangs=(gang(2, CPU=1),)), None).launch == {"two": 2}
    assert plan(types, [], Demand(gangs=(gang(3, CPU=1),)), None).launch == {"four": 4}
    assert plan(types, [], Demand(gangs=(gang(3, locality="", CPU=1),)), None).launch == {
        "cheap": 3
    }


def test_they_do_not_count_on_room_that_is_spread_over_two_groups():
    nodes = group(FOUR, "a") + group(FOUR, "b")
    nodes = [replace(n, available={}) if n.index < 2 else n for n in nodes]

    assert plan([FOUR], nodes, Demand(gangs=(gang(3, CPU=1),)), None).launch == {"four": 4}
    two = (gang(2, CPU=1), gang(2, name="b", CPU=1))
    assert plan([FOUR], nodes, Demand(gangs=two), None).launch == {}


@pytest.mark.parametrize("state", [NodeState.STARTING, NodeState.UNSCHEDULED, NodeState.STUCK])
def test_a_group_on_its_way_is_kept_for_them(state):
    nodes = group(FOUR, "a", state)
    result = plan([FOUR], nodes, Demand(gangs=(gang(4, CPU=1),)), None)
    assert (result.launch, result.needed) == ({}, names(nodes))
    assert bool(result.held) == (state is NodeState.STUCK)


def test_reserved_room_is_not_given_to_other_work():
    demand = Demand({shape(CPU=1): 2}, (gang(3, CPU=1),))
    assert plan([FOUR, SINGLE], [], demand, None).launch == {"four": 4, "single": 1}


def test_what_no_group_holds_is_infeasible_and_what_a_limit_holds_is_held():
    large, third = gang(5, CPU=1), gang(4, name="c", CPU=1)
    demand = Demand(gangs=(large, gang(4, name="b", CPU=1), third))

    result = plan([replace(FOUR, max_workers=4)], [], demand, None)

    assert [(each.demand, each.culprit) for each in result.infeasible] == [(large, None)]
    assert [(each.demand, each.reason) for each in result.held] == [
        (third, "four is at its maxWorkers (4)")
    ]


def test_bundles_that_are_still_tied_to_a_broken_group_start_nothing_and_are_not_infeasible():
    nodes = group(FOUR, "a", NodeState.LEAVING)[:3]
    bundle = Shape.of({"CPU": 1}, [[LabelRule(HOST_GROUP, (nodes[0].group,))]])

    result = plan([FOUR], nodes, Demand(gangs=(Gang.of([bundle], locality=HOST_GROUP),)), None)

    assert (result.launch, len(result.held), result.infeasible) == ({}, 1, [])


def test_another_label_keeps_bundles_within_its_cheapest_value_that_holds_them():
    types = [
        node_type("a", 1, 1, labels={"zone": "a"}, CPU=1),
        node_type("b", 2, labels={"zone": "b"}, CPU=1),
        node_type("c", 3, labels={"zone": "c"}, CPU=1),
    ]
    assert plan(types, [], Demand(gangs=(gang(2, locality="zone", CPU=1),)), None).launch == {
        "b": 2
    }

    unknown = gang(2, locality="rack", CPU=1)
    (unmet,) = plan(types, [], Demand(gangs=(unknown,)), None).infeasible
    assert (unmet.demand, "label rack" in unmet.reason) == (unknown, True)


def test_each_reservation_of_a_first_host_starts_one_slice():
    gangs = tuple(gang(1, "PACK", "", name, **{HEAD_RESOURCE: 1}) for name in "abc")

    result = plan([SLICE, SINGLE], [], Demand(gangs=gangs), None)

    assert (result.launch, len(result.held), result.infeasible) == ({"slice": 8}, 1, [])
    assert plan([SLICE], [], Demand(floor={shape(**{HEAD_RESOURCE: 1}): 2}), None).cost == 240


def test_bundles_that_name_a_starting_group_wait_for_it_and_start_no_other():
    nodes = group(SLICE, "a", NodeState.STARTING)
    bundle = Shape.of({"TPU": 4}, [[LabelRule(HOST_GROUP, (nodes[0].group,))]])

    result = plan([SLICE], nodes, Demand(gangs=(Gang.of([bundle] * 4),)), None)

    assert (result.launch, result.held, result.infeasible) == ({}, [], [])
    assert result.needed == names(nodes)


def test_tasks_for_one_host_of_a_group_fill_that_host_in_each():
    first = Shape.of({"CPU": 1}, [[LabelRule(HOST_INDEX, ("0",))]])
    assert plan([grouped("g", 3, CPU=2)], [], Demand({first: 3}), None).launch == {"g": 6}


@pytest.mark.parametrize("seed", range(40))
def test_random_plans_cost_the_least_and_the_next_plan_agrees(seed):
    rng = random.Random(seed)
    types = [
        grouped(f"t{n}", hosts, round(cpus * rng.uniform(0.7, 1.3), 2), 12, CPU=cpus, memory=memory)
        if hosts > 1
        else node_type(f"t{n}", round(cpus * rng.uniform(1, 1.6), 2), CPU=cpus, memory=memory)
        for n, hosts in enumerate((1, rng.choice([2, 3]), rng.choice([1, 4, 6])))
        for cpus, memory in [(rng.choice([4, 6, 8]), rng.choice([8, 16]))]
    ]
    shapes = rng.sample([shape(CPU=1), shape(CPU=3), shape(CPU=2, memory=6)], rng.randint(1, 2))
    counts = {each: rng.randint(1, 14) for each in shapes}

    result = plan(types, [], Demand(counts), None)

    groups = [each for each in types if each.hosts > 1]
    singles = [(t.resources, t.cost, 100) for t in types if t.hosts == 1]
    costs = []
    for pods in itertools.product(*(range(0, 13, t.hosts) for t in groups)):
        paid = sum(t.cost * n for t, n in zip(groups, pods, strict=True))
        if paid <= result.cost + 1e-6:
            free = [(t.resources, 0, n) for t, n in zip(groups, pods, strict=True)]
            costs.append(paid + exact_cost(singles + free, counts))
    assert result.cost == pytest.approx(min(costs), rel=0.002)
    assert all(result.launch.get(t.name, 0) % t.hosts == 0 for t in types)
    coming = [n for t in types for n in new_pods(t, result.launch.get(t.name, 0), "new")]
    again = plan(types, coming, Demand(counts), None)
    assert (again.launch, again.needed) == ({}, names(coming))
