"""A pod that waits for a node holds back only the work that would choose its type anyway."""

import random
from dataclasses import replace

import pytest

from rayhelm.planner import Demand, Gang, NodeState, pace, plan
from support.planning import G, launched, node, node_type, random_case, shape, tasks

UNSCHEDULED = NodeState.UNSCHEDULED
CPU = node_type("cpu", 2, CPU=2, memory=4 * G)
GPU = node_type("gpu", 30, CPU=8, memory=16 * G, GPU=1)
GPU4 = node_type("gpu4", 100, CPU=32, memory=64 * G, GPU=4)
MIXED = Demand({shape(CPU=1, GPU=1): 1, shape(CPU=1): 4})


def settled(types, nodes, demand, limit=None):
    """The plan, once the next is known to launch nothing and to need what this one does."""
    result = plan(types, nodes, demand, limit)
    waiting = {each.type_name for each in nodes if each.state is UNSCHEDULED}
    new = [
        replace(each, state=UNSCHEDULED) if each.type_name in waiting else each
        for each in launched(types, result.launch)
    ]
    again = plan(types, nodes + new, demand, limit)
    assert (again.launch, again.needed) == ({}, result.needed | {each.name for each in new})
    return result.launch, result.needed


@pytest.mark.parametrize("types", [[CPU, GPU], [CPU, GPU, GPU4]])
def test_cpu_tasks_do_not_wait_with_a_gpu_task(types):
    assert plan(types, [], MIXED, None).launch == {"gpu": 1}
    assert settled(types, [node("g", GPU, UNSCHEDULED)], MIXED) == ({"cpu": 2}, {"g"})


def test_nor_with_further_pods_of_that_type_or_with_those_of_two_types():
    demand = Demand({shape(CPU=1, GPU=1): 3, shape(CPU=1): 4})
    nodes = [node("g", GPU, UNSCHEDULED)]
    assert settled([CPU, GPU], nodes, demand) == ({"cpu": 2, "gpu": 2}, {"g"})
    demand = replace(MIXED, tasks={**MIXED.tasks, shape(GPU=4): 1})
    nodes.append(node("g4", GPU4, UNSCHEDULED))
    assert settled([CPU, GPU, GPU4], nodes, demand) == ({"cpu": 2}, {"g", "g4"})


def test_nor_with_a_task_that_needs_a_large_pod():
    types = [CPU, node_type("large", 12, CPU=8, memory=64 * G), node_type("xl", 30, memory=99 * G)]
    demand = Demand({shape(memory=50 * G): 1, shape(CPU=1): 4})
    assert settled(types, [node("l", types[1], UNSCHEDULED)], demand) == ({"cpu": 2}, {"l"})


def test_nor_with_a_minimum_and_neither_do_groups_or_the_floor():
    types, nodes = [CPU, replace(GPU, min_workers=2)], [node("g", GPU, UNSCHEDULED)]
    group = Gang.placement_group("a", "PACK", [shape(CPU=1)] * 4)
    for demand in (tasks(4, CPU=1), Demand(gangs=(group,)), Demand(floor={shape(CPU=1): 4})):
        assert settled(types, nodes, demand) == ({"cpu": 2, "gpu": 1}, {"g"})


def test_a_pod_that_no_work_would_choose_is_not_needed():
    nodes = [node("g", GPU, UNSCHEDULED)]
    assert settled([CPU, GPU], nodes, tasks(4, CPU=1)) == ({"cpu": 2}, set())


@pytest.mark.parametrize("spot", [replace(CPU, cost=1), replace(CPU, cost=9, priority=1)])
@pytest.mark.parametrize("down", [None, "over quota"])
def test_work_waits_for_its_own_choice(spot, down):
    spot = replace(spot, name="spot", unavailable=down)
    nodes = [node("a", spot, UNSCHEDULED), node("b", spot, UNSCHEDULED)]
    assert settled([spot, CPU], nodes, tasks(4, CPU=1)) == ({}, {"a", "b"})
    nodes.append(node("g", GPU, UNSCHEDULED))
    assert settled([spot, CPU, GPU], nodes, MIXED) == ({}, {"a", "b", "g"})


def test_work_waits_for_the_type_that_is_cheapest_for_all_of_it():
    large = node_type("large", 25, CPU=32, memory=64 * G)
    alike = Demand({shape(CPU=2, memory=G + n): 2 for n in range(8)})
    for demand, launch in ((tasks(100, CPU=1), {"cpu": 2, "large": 3}), (alike, {"large": 1})):
        assert plan([CPU, large], [], demand, None).launch == launch
        nodes = launched([CPU, large], launch, UNSCHEDULED)
        assert settled([CPU, large], nodes, demand) == ({}, {each.name for each in nodes})


def test_only_the_work_beyond_its_own_types_limit_waits():
    types = [replace(CPU, max_workers=7), GPU]
    nodes = launched(types, {"gpu": 5}, UNSCHEDULED)
    demand = Demand({shape(GPU=1): 5, shape(CPU=1): 15})
    assert settled(types, nodes, demand)[0] == {"cpu": 7}
    busy = [node(f"c{n}", CPU, CPU=0) for n in range(7)]
    assert settled(types, [*busy, nodes[0]], tasks(3, CPU=1)) == ({}, {nodes[0].name})


def test_work_that_lacks_only_the_waiting_pods_slot_is_shown_as_held():
    result = plan([CPU, GPU], [node("g", GPU, UNSCHEDULED)], MIXED, 1)
    assert (result.launch, result.needed) == ({}, {"g"})
    assert [(each.demand, each.count, each.reason) for each in result.held] == [
        (shape(CPU=1), 4, "the cluster is at its maxWorkers (1)")
    ]


def test_pace_counts_it_as_starting():
    assert pace({"cpu": 9}, launched([CPU], {"cpu": 3}, UNSCHEDULED), 1) == {"cpu": 2}


@pytest.mark.parametrize("seed", range(30))
def test_one_shape_starts_no_second_pod_and_any_mix_comes_to_rest(seed):
    types, counts = random_case(seed)
    for demand in (Demand(dict([min(counts.items())])), Demand(counts)):
        launch = plan(types, [], demand, None).launch
        waiting = random.Random(seed).choice(sorted(launch))
        nodes = []
        for step in range(4):
            nodes += [
                replace(each, state=UNSCHEDULED) if each.type_name == waiting else each
                for each in launched(types, launch, prefix=str(step))
            ]
            result = plan(types, nodes, demand, None)
            launch, kept = result.launch, [each for each in nodes if each.name in result.needed]
            if not launch and kept == nodes:
                break
            assert len(demand.tasks) > 1
            nodes = kept
        else:
            raise AssertionError(f"still changing: {result}")
