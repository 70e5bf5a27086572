"""Which types a plan launches, and what it says of the rest."""

import pytest

from rayhelm.planner import Demand, Gang, LabelRule, Node, NodeState, Shape, pace, plan
from support.planning import G, launched, node, node_type, shape, tasks

SMALL = node_type("small", 1, CPU=2, memory=4 * G)
LARGE = node_type("large", 5, CPU=8, memory=42 * G)
GPU = node_type("gpu", 30, CPU=8, memory=16 * G, GPU=2)
TYPES = [SMALL, LARGE, GPU]
HEAD_ROOM = {"node:__internal_head__": 1}
HEAD = Node("head", "head", NodeState.JOINED, HEAD_ROOM, HEAD_ROOM, is_head=True)


def launch(demand, types=TYPES, nodes=(), limit=None):
    return plan(types, [HEAD, *nodes], demand, limit).launch


def on(*selectors, **resources):
    """A shape with one label rule in each selector, such as `zone=a` or `zone=!a`."""
    pairs = (selector.split("=") for selector in selectors)
    return Shape.of(resources, [[LabelRule(k, (v.lstrip("!"),), v[0] == "!")] for k, v in pairs])


def group(strategy, count, name="a", **resources):
    return Gang.placement_group(name, strategy, [shape(**resources)] * count)


@pytest.mark.parametrize(
    ("demand", "expected"),
    [
        (Demand(), {}),
        (tasks(1), {}),
        (tasks(8, CPU=0.25), {"small": 1}),
        (tasks(20, CPU=0.1), {"small": 1}),
        (tasks(1, CPU=1, memory=20 * G), {"large": 1}),
        (tasks(4, GPU=0.5), {"gpu": 1}),
        (tasks(3, GPU=0.6), {"gpu": 2}),
        (Demand({shape(GPU=1): 1, shape(CPU=1): 10}), {"gpu": 1, "small": 1}),
        (tasks(5, **{"CPU": 0.1, "node:__internal_implicit_resource_x": 0.5}), {"small": 3}),
    ],
)
def test_the_cheapest_pods_that_hold_the_work(demand, expected):
    assert launch(demand) == expected


def test_room_on_running_and_starting_pods_is_used_first_but_not_on_leaving_ones():
    nodes = [
        node("busy", SMALL, CPU=1),
        node("starting", SMALL, NodeState.STARTING),
        node("leaving", LARGE, NodeState.LEAVING),
    ]
    assert launch(tasks(3, CPU=1), nodes=nodes) == {}
    assert launch(tasks(4, CPU=1), nodes=nodes) == {"small": 1}


def test_priority_comes_before_cost_and_the_rest_spills_over():
    types = [SMALL, node_type("default", 50, 2, priority=1, CPU=2)]
    assert launch(tasks(4, CPU=1), types) == {"default": 2}
    assert launch(tasks(7, CPU=1), types) == {"default": 2, "small": 2}


def test_a_lower_type_is_launched_only_for_the_work_that_needs_it():
    types = [node_type("default", 50, priority=1, CPU=2), LARGE]
    demand = Demand({shape(CPU=1, memory=G): 4, shape(CPU=1): 24})
    assert launch(demand, types) == {"default": 10, "large": 1}


def test_a_gpu_type_takes_cpu_work_only_when_no_cpu_type_can():
    bargain = node_type("gpu", 0.1, priority=9, CPU=8, GPU=2)
    assert launch(tasks(8, CPU=1), [SMALL, bargain]) == {"small": 4}
    mixed = Demand({shape(GPU=1): 2, shape(CPU=1): 16})
    assert launch(mixed, [SMALL, bargain]) == {"gpu": 1, "small": 4}
    assert launch(tasks(8, CPU=1), [node_type("one", 1, 1, CPU=2), bargain]) == {"gpu": 1, "one": 1}


def test_a_free_type_is_not_launched_beyond_need():
    assert launch(tasks(3, CPU=1), [node_type("free", 0, CPU=2), SMALL]) == {"free": 2}


ZONES = [
    node_type("a", 1, 1, labels={"zone": "a"}, CPU=1),
    node_type("b", 2, 1, labels={"zone": "b"}, CPU=1),
]


@pytest.mark.parametrize(
    ("wanted", "count", "expected"),
    [
        (on("zone=b", CPU=1), 1, {"b": 1}),
        (on("zone=!a", CPU=1), 1, {"b": 1}),
        (on("disk=!slow", CPU=1), 1, {"a": 1}),
        (on("zone=b"), 1000, {"b": 1}),
        (on("zone=b", "zone=a", CPU=1), 1, {"b": 1}),
        (on("zone=b", "zone=a", CPU=1), 2, {"a": 1, "b": 1}),
        (on("zone=c", "zone=b", CPU=1), 1, {"b": 1}),
        (on("ray.io/node-group=b", CPU=1), 1, {"b": 1}),
    ],
)
def test_label_selectors(wanted, count, expected):
    assert launch(Demand({wanted: count}), ZONES) == expected


def test_work_for_one_node_launches_nothing_and_work_that_avoids_it_does():
    busy = node("busy", SMALL, CPU=0)
    for pinned in (on("ray.io/node-id=busy", CPU=1), shape(**{"CPU": 1, "node:busy": 0.01})):
        result = plan(TYPES, [busy], Demand({pinned: 1}), None)
        assert (result.launch, result.infeasible) == ({}, [])
        assert "no room" in result.held[0].reason
    avoiding = Demand({on("ray.io/node-id=!idle", CPU=1): 1})
    assert launch(avoiding, nodes=[node("idle", SMALL)]) == {"small": 1}


def test_an_accelerator_type_is_known_by_resource_by_label_or_from_a_running_worker():
    by_resource = Demand({shape(**{"GPU": 1, "accelerator_type:T4": 0.001}): 1})
    by_label = Demand({on("ray.io/accelerator-type=T4", GPU=1): 1})
    declared = node_type("t4", 40, **{"GPU": 1, "accelerator_type:T4": 1})
    labelled = node_type("t4", 40, labels={"ray.io/accelerator-type": "T4"}, GPU=1)
    detected = node("busy", declared, GPU=0)
    for demand in (by_resource, by_label):
        assert launch(demand, [GPU, declared]) == launch(demand, [GPU, labelled]) == {"t4": 1}
        assert launch(demand, [GPU, node_type("t4", 40, GPU=1)], [detected]) == {"t4": 1}
        assert launch(demand, [GPU]) == {}


def test_a_type_whose_worker_lacks_what_it_declares_is_not_launched_for_ever():
    claimed = node_type("small", CPU=2, licence=1)
    result = plan([claimed], [node("idle", SMALL)], tasks(1, licence=1), None)
    assert (result.launch, result.needed) == ({}, {"idle"})
    assert result.held[0].reason == "idle joined without what its type small declares"


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("PACK", {"small": 2}),
        ("SPREAD", {"small": 2}),
        ("STRICT_PACK", {"large": 1}),
        ("STRICT_SPREAD", {"small": 3}),
    ],
)
def test_placement_group_strategies(strategy, expected):
    assert launch(Demand(gangs=(group(strategy, 3, CPU=1),))) == expected


def test_strict_spread_groups_share_nodes_with_each_other_but_not_with_themselves():
    gangs = (group("STRICT_SPREAD", 3, "a", CPU=1), group("STRICT_SPREAD", 3, "b", CPU=1))
    assert launch(Demand(gangs=gangs)) == {"small": 3}
    holder = node("holder", SMALL, groups={"_PG_a": ""}, CPU=1)
    assert launch(Demand(gangs=(group("STRICT_SPREAD", 1, CPU=1),)), nodes=[holder]) == {"small": 1}


def test_groups_are_launched_whole_or_not_at_all_and_block_nothing_else():
    gangs = (group("PACK", 9, "huge", CPU=1), *(group("PACK", 3, n, CPU=1) for n in "abc"))
    result = plan([SMALL], [], Demand({shape(CPU=1): 1}, gangs), 4)
    assert result.launch == {"small": 4}
    assert sorted(unmet.demand.details[0] for unmet in result.held) == ["c", "h"]
    assert "does not fit whole: the cluster has maxWorkers 4" in result.held[0].reason
    assert launch(Demand(gangs=gangs[:1]), [SMALL], limit=4) == {}


def test_a_group_takes_a_lower_type_if_the_higher_one_would_use_up_the_slots():
    types = [node_type("default", priority=1, CPU=1), LARGE]
    assert launch(Demand(gangs=(group("PACK", 16, CPU=1),)), types, limit=2) == {"large": 2}


def test_a_group_falls_back_to_its_next_set_of_bundles():
    assert launch(Demand(gangs=(Gang.of([shape(CPU=99)], [shape(CPU=2)] * 2),))) == {"small": 2}


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        (shape(memory=64 * G), "asks for 64G of memory; the largest type gives Ray 42G"),
        (
            shape(memory=42 * G + 1),
            "asks for 42,000,000,001 of memory; the largest type gives Ray 42,000,000,000",
        ),
        (shape(CPU=8.5), "asks for 8.5 CPU; the largest type gives Ray 8"),
        (shape(licence=1), "asks for 1 licence; no type gives Ray any"),
        (
            shape(GPU=1, memory=20 * G),
            "asks for GPU=1, memory=20G; no one type gives Ray all of it",
        ),
        (on("zone=c"), "asks for the labels zone=c; no type has them in rayLabels"),
        (on("ray.io/node-id=gone"), "asks for a node that is not in the cluster"),
    ],
)
def test_infeasible_demand_is_explained_and_blocks_nothing(wanted, reason):
    result = plan(TYPES, [HEAD], Demand({wanted: 2, shape(CPU=1): 1}), None)
    assert (result.launch, result.held) == ({"small": 1}, [])
    assert [(u.demand, u.count, u.reason) for u in result.infeasible] == [(wanted, 2, reason)]


def test_a_strict_pack_group_larger_than_any_pod_is_infeasible():
    result = plan(TYPES, [], Demand(gangs=(group("STRICT_PACK", 9, CPU=1),)), None)
    assert (result.launch, result.infeasible[0].culprit) == ({}, shape(CPU=9))


@pytest.mark.parametrize(
    ("kind", "limit", "held", "reason"),
    [
        (node_type("w", 1, 2, CPU=1), None, 3, "w is at its maxWorkers (2)"),
        (node_type("w", 1, 0, CPU=1), None, 5, "w is at its maxWorkers (0)"),
        (node_type("w", CPU=1), 1, 4, "the cluster is at its maxWorkers (1)"),
        (node_type("w", down="over quota", CPU=1), None, 5, "w is unavailable: over quota"),
    ],
)
def test_held_demand_names_its_limit(kind, limit, held, reason):
    result = plan([kind], [], tasks(5, CPU=1), limit)
    assert [(unmet.count, unmet.reason) for unmet in result.held] == [(held, reason)]
    assert result.infeasible == []


def test_every_worker_counts_toward_the_limits_but_the_head_does_not():
    nodes = [node("old", node_type("gone")), node("leaving", SMALL, NodeState.LEAVING)]
    assert launch(tasks(99, CPU=2), [SMALL], nodes, limit=3) == {"small": 1}


def test_a_launch_says_why():
    spot = node_type("spot", 0.5, down="over quota", CPU=2)
    assert plan([spot, SMALL], [], tasks(3, CPU=1), None).reasons == {
        "small": "3 x (CPU=1) waiting; spot is unavailable: over quota"
    }
    assert plan([node_type("w", least=2)], [], Demand(), None).reasons == {"w": "minWorkers is 2"}


@pytest.mark.parametrize(
    ("speed", "joined", "starting", "expected"),
    [(None, 0, 0, 100), (1, 0, 0, 5), (1, 0, 3, 2), (1, 0, 5, 0), (1.5, 9, 4, 9), (99, 9, 0, 100)],
)
def test_pace(speed, joined, starting, expected):
    nodes = launched([SMALL], {"small": joined}, NodeState.JOINED)
    nodes += launched([SMALL], {"small": starting})
    assert pace({"small": 100}, nodes, speed) == ({"small": expected} if expected else {})


def test_pacing_does_not_change_the_types_chosen():
    types = [node_type("a", 10, CPU=7), node_type("b", 4.5, CPU=3)]
    demand, nodes, totals = tasks(7 * 12 + 3, CPU=1), [], {"a": 0, "b": 0}
    while step := pace(launch(demand, types, nodes), nodes, 0.1):
        nodes += launched(types, step, NodeState.JOINED, prefix=str(len(nodes)))
        totals = {name: count + step.get(name, 0) for name, count in totals.items()}
    assert totals == launch(demand, types) == {"a": 12, "b": 1}


@pytest.mark.parametrize(
    ("count", "share", "expected"),
    [(3, 0.6, "g4"), (2, 0.6, "g2"), (4, 0.5, "g2"), (5, 0.4, "g4"), (4, 0.4, "g2"), (3, 1, "g4")],
)
def test_a_strict_pack_groups_gpu_shares_do_not_span_devices(count, share, expected):
    types = [node_type("g2", 2, GPU=2), node_type("g4", 4, GPU=4)]
    assert launch(Demand(gangs=(group("STRICT_PACK", count, GPU=share),)), types) == {expected: 1}


@pytest.mark.parametrize(("free", "is_scattered"), [((2, 1), True), ((1, 1), False)])
def test_held_work_says_when_rays_placement_has_scattered_its_room(free, is_scattered):
    big = node_type("big", max_workers=2, CPU=4)
    nodes = [node(f"big-{n}", big, CPU=cpus) for n, cpus in enumerate(free)]
    (held,) = plan([big], nodes, tasks(1, CPU=3), None).held
    assert held.reason.startswith("big is at its maxWorkers (2)")
    assert ("no one pod has the room" in held.reason) == is_scattered
