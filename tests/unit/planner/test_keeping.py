"""Which pods a plan needs: for waiting work, for the floor, for minimums, and when stuck."""

from dataclasses import replace

from rayhelm.planner import Demand, Gang, Node, NodeState, plan
from support.planning import node, node_type, shape, tasks

CHEAP = node_type("cheap", 1, CPU=2)
DEAR = node_type("dear", 5, CPU=2)
TYPES = [CHEAP, DEAR]
STARTING, STUCK = NodeState.STARTING, NodeState.STUCK


def floor(cpus):
    return Demand(floor={shape(CPU=1): cpus})


def outcome(demand, nodes, types=TYPES, limit=None):
    result = plan(types, nodes, demand, limit)
    return result.launch, result.needed


def test_without_demand_nothing_is_needed():
    nodes = [node("a", CHEAP), node("b", CHEAP, STARTING), node("c", CHEAP, STUCK)]
    assert outcome(Demand(), nodes) == ({}, set())


def test_surplus_starting_pods_are_the_ones_left_out():
    nodes = [node("a", CHEAP, STARTING), node("b", CHEAP, STARTING), node("z", CHEAP)]
    assert outcome(tasks(3, CPU=1), nodes) == ({}, {"z", "a"})


def test_the_floor_counts_whole_nodes_and_keeps_the_busy_and_the_cheap():
    nodes = [node("idle-cheap", CHEAP), node("idle-dear", DEAR), node("busy", DEAR, CPU=0)]
    assert outcome(floor(2), nodes) == ({}, {"busy"})
    assert outcome(floor(4), nodes) == ({}, {"busy", "idle-cheap"})
    assert outcome(floor(7), nodes) == ({"cheap": 1}, {"busy", "idle-cheap", "idle-dear"})


def test_a_node_with_an_actor_that_holds_nothing_is_busy_too():
    nodes = [node("idle", CHEAP), node("actor", DEAR, busy=True)]
    assert outcome(floor(2), nodes) == ({}, {"actor"})


def test_the_floor_is_not_added_to_waiting_work_and_counts_the_head():
    assert outcome(replace(floor(4), tasks={shape(CPU=1): 4}), []) == ({"cheap": 2}, set())
    head = Node("head", "head", NodeState.JOINED, {"CPU": 2}, {}, is_head=True)
    assert outcome(floor(4), [head])[0] == {"cheap": 1}


def test_a_floor_above_the_limit_grows_to_the_limit():
    result = plan([CHEAP], [], floor(10), 2)
    assert result.launch == {"cheap": 2}
    assert [(unmet.count, unmet.floor) for unmet in result.held] == [(6, True)]


def test_minimums_keep_the_busy_first_and_do_not_count_leaving_pods():
    kind = replace(CHEAP, min_workers=2)
    nodes = [node("a", kind, STARTING), node("b", kind), node("c", kind, CPU=0)]
    assert outcome(Demand(), nodes, [kind]) == ({}, {"b", "c"})
    leaving = [node("a", kind, NodeState.LEAVING)]
    assert outcome(Demand(), leaving, [kind])[0] == {"cheap": 2}
    assert outcome(Demand(), leaving, [kind], limit=2)[0] == {"cheap": 1}


def test_work_uses_the_pods_of_a_minimum():
    assert outcome(tasks(3, CPU=1), [], [CHEAP, replace(DEAR, min_workers=2)])[0] == {"dear": 2}


def test_a_stuck_pod_gives_way_to_the_next_type():
    assert outcome(tasks(1, CPU=1), [node("stuck", CHEAP, STUCK)]) == ({"dear": 1}, set())


def test_a_stuck_pod_stays_with_no_other_type_or_for_a_minimum():
    nodes = [node("a", CHEAP, STUCK), node("b", CHEAP, STUCK)]
    assert outcome(tasks(1, CPU=1), nodes, [CHEAP]) == ({}, {"a"})
    assert outcome(floor(4), nodes, [CHEAP, replace(DEAR, unavailable="quota")]) == ({}, {"a", "b"})
    types = [replace(CHEAP, min_workers=1), DEAR]
    assert outcome(tasks(1, CPU=1), nodes, types) == ({"dear": 1}, {"a"})


def test_stuck_pods_give_up_only_the_slots_that_another_type_can_use():
    nodes = [node(name, CHEAP, STUCK) for name in "abc"]
    backlog = tasks(100, CPU=1)
    assert outcome(backlog, nodes, limit=3) == ({}, set())
    assert outcome(backlog, nodes, [CHEAP, replace(DEAR, max_workers=1)], 3) == ({}, {"a", "b"})


def test_a_stuck_pod_keeps_its_slot_for_work_that_fits_nothing_else():
    gpu = node_type("gpu", 30, CPU=2, GPU=1)
    demand = Demand({shape(GPU=1): 1, shape(CPU=1): 100})
    assert outcome(demand, [node("g", gpu, STUCK)], [CHEAP, gpu], 3) == ({"cheap": 2}, {"g"})


def test_a_group_that_waits_for_a_stuck_pod_keeps_its_other_pods():
    demand = Demand(gangs=(Gang.placement_group("a", "STRICT_SPREAD", [shape(CPU=1)] * 3),))
    nodes = [node("a", CHEAP), node("b", CHEAP), node("c", CHEAP, STUCK)]
    assert outcome(demand, nodes, [CHEAP]) == ({}, {"a", "b", "c"})
