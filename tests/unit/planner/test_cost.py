"""The planner's cost, against the exact optimum."""

import json
import random
from collections import Counter
from dataclasses import replace
from statistics import mean

import pytest

from rayhelm.planner import Demand, NodeState, NodeType, Shape, plan
from support.many_shapes import least_cost, many_shapes_case, may_hold
from support.planning import G, exact_cost, launched, node, node_type, random_case, shape
from support.release import CASES


def checked_cost(types, counts, limit=None):
    """The plan's cost, once an exact solver has packed the demand onto its pods."""
    result = plan(types, [], Demand(counts), limit)
    assert not result.held and not result.infeasible
    pods = [(kind.resources, 0, result.launch.get(kind.name, 0)) for kind in types]
    assert exact_cost([pod for pod in pods if pod[2]], counts) is not None
    starting = launched(types, result.launch)
    again = plan(types, starting, Demand(counts), limit)
    assert (again.launch, again.needed) == ({}, {each.name for each in starting})
    return result.cost


def assert_near_the_optimum(ratios):
    assert min(ratios) > 1 - 1e-6
    assert mean(ratios) <= 1.01
    assert max(ratios) <= 1.05


def test_the_stored_cases_cost_what_their_optimum_does():
    ratios = []
    for case in map(json.loads, (CASES / "plans.jsonl").read_text().splitlines()):
        types = [
            NodeType(name, each["rayResources"], cost=each["cost"], max_workers=each["maxWorkers"])
            for name, each in case["podTypes"].items()
        ]
        counts = Counter()
        for count, resources in case["demand"]:
            counts[Shape.of(resources)] += count
        ratios.append(checked_cost(types, counts) / case["cheapest"])
    assert len(ratios) == 40
    assert_near_the_optimum(ratios)


def test_random_cases_cost_what_an_exact_solver_finds():
    ratios = []
    # In case 213, the launched pods hold the demand so tightly that rounding misses the packing.
    for types, counts in map(random_case, [*range(40), 213]):
        offers = [(kind.resources, kind.cost, kind.max_workers) for kind in types]
        ratios.append(checked_cost(types, counts) / exact_cost(offers, counts))
    assert_near_the_optimum(ratios)


def test_the_cheapest_way_around_a_limit_is_found():
    ratios = []
    for seed in range(100, 130):
        types, counts = random_case(seed)
        free = plan(types, [], Demand(counts), None).launch
        if "gpu1" in (kind.name for kind in types):
            continue  # The exact solver would fill GPU pods with CPU work.
        halved = [replace(kind, max_workers=free.get(kind.name, 400) // 2) for kind in types]
        for kinds, limit in ((halved, 1000), (types, sum(free.values()) - 1)):
            offers = [(kind.resources, kind.cost, kind.max_workers) for kind in kinds]
            if least := exact_cost(offers, counts, limit):
                ratios.append(checked_cost(kinds, counts, limit) / least)
    assert len(ratios) > 15
    assert_near_the_optimum(ratios)


def test_a_billion_tasks_are_planned_to_the_last_one():
    types = [node_type("a", 3, 10**6, CPU=1000), node_type("b", 2, 10**6, CPU=500)]
    result = plan(types, [], Demand({shape(CPU=1): 10**9, shape(CPU=0.5): 1}), None)
    assert (result.launch, result.held) == ({"a": 10**6, "b": 1}, [])


@pytest.mark.parametrize("shapes", [13, 60])
def test_more_shapes_than_one_search_takes_still_pack_closely(shapes):
    kind = node_type("worker", max_workers=10_000, CPU=64, memory=1000)
    counts = {shape(CPU=1, memory=size): 50 for size in range(20, 20 + shapes)}
    least = sum(dict(each.resources)["memory"] * count for each, count in counts.items()) / 1000
    assert least <= plan([kind], [], Demand(counts), None).cost <= 1.05 * least + 1


def test_a_plan_for_many_shapes_fits_its_own_pods():
    rng = random.Random(11)
    types, _ = random_case(11)
    sizes = rng.sample(range(G // 10, 4 * G, G // 10), 25)
    counts = {shape(CPU=rng.choice([0.5, 1, 3]), memory=n): rng.choice([3, 60]) for n in sizes}
    result = plan(types, [], Demand(counts), None)
    starting = launched(types, result.launch)
    again = plan(types, starting, Demand(counts), None)
    assert (again.launch, again.needed) == ({}, {each.name for each in starting})


def test_the_room_on_thousands_of_busy_nodes_is_used():
    kind = node_type("worker", max_workers=10_000, CPU=4, memory=10_000)
    nodes = [node(f"n{n}", kind, NodeState.JOINED, CPU=1, memory=1000 + n) for n in range(3000)]
    result = plan([kind], nodes, Demand({shape(CPU=1, memory=1001): 3003}), None)
    assert result.launch == {"worker": 1}
    assert result.needed == {each.name for each in nodes[1:]}


def test_up_to_fifty_shapes_cost_what_an_exact_solver_finds():
    ratios = []
    # In cases 5 and 9, the relaxation spends its budget without leaving the greedy packing.
    for types, counts in map(many_shapes_case, range(16)):
        result = plan(types, [], Demand(counts), None)
        assert not result.held
        if sum(result.launch.values()) <= 20:
            assert may_hold([(kind, result.launch.get(kind.name, 0)) for kind in types], counts)
        ratios.append(result.cost / least_cost(types, counts, result.cost))
    assert_near_the_optimum(ratios)


@pytest.mark.parametrize("shapes", [16, 50, 96])
def test_shapes_that_differ_a_little_do_not_fill_the_slots_with_small_pods(shapes):
    small = node_type("s", 6, CPU=4, memory=12 * G)
    large = node_type("l", 40, CPU=32, memory=96 * G)
    counts = {shape(CPU=2, memory=G + n * 10**6): 1 for n in range(1, shapes + 1)}
    result = plan([small, large], [], Demand(counts), 6)
    assert (result.cost, result.held) == ({16: 40, 50: 126, 96: 240}[shapes], [])


@pytest.mark.parametrize("costly", [10**3, 10**6, 10**12])
def test_a_far_costlier_type_does_not_blur_the_other_prices(costly):
    types = [node_type("small", 1, CPU=1), node_type("big", 50, CPU=16)]
    types.append(node_type("last-resort", costly, CPU=16, disk=1))
    assert plan(types, [], Demand({shape(CPU=1): 2}), None).launch == {"small": 2}
    both = Demand({shape(CPU=1): 2, shape(CPU=16, disk=1): 1})
    assert plan(types, [], both, None).launch == {"small": 2, "last-resort": 1}


def test_a_billion_tasks_of_each_shape_are_not_held_without_a_limit():
    for types, counts in map(random_case, range(10)):
        types = [replace(kind, max_workers=10**10) for kind in types]
        assert plan(types, [], Demand(dict.fromkeys(counts, 10**9)), None).held == []


def test_hundreds_of_priorities_are_used_up_in_their_order():
    types = [node_type(f"t{n}", 1 + n % 7, 2, priority=n, CPU=4) for n in range(300)]
    result = plan(types, [], Demand({shape(CPU=1): 8 * 250 + 1}), None)
    assert result.launch == {"t49": 1} | {f"t{n}": 2 for n in range(50, 300)}
