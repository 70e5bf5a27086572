"""Small work gets its pods first, where Ray could otherwise give it the room of large work."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from rayhelm.planner import Demand, NodeState, first_stage, plan
from support.planning import launched, node, node_type, shape

SMALL, BIG = node_type("small", 1, 4, CPU=1), node_type("big", 10, 2, CPU=4)
TYPES = [SMALL, BIG]


def actors(*cpus):
    return Demand(Counter(shape(CPU=n) for n in cpus))


def staged(demand, nodes=(), types=TYPES, limit=None):
    return first_stage(types, nodes, demand, limit, plan(types, nodes, demand, limit))


def small_pods(state, age_minutes=0):
    return [replace(n, age_minutes=age_minutes) for n in launched(TYPES, {"small": 2}, state)]


def test_small_pods_come_first_and_large_ones_once_those_have_joined():
    demand = actors(1, 1, 3, 3)
    assert plan(TYPES, [], demand, 4).launch == {"big": 2}
    assert staged(demand, limit=4).launch == {"small": 2}

    starting = small_pods(NodeState.STARTING)
    waiting = staged(demand, starting, limit=4)
    assert (waiting.launch, waiting.deferred) == ({}, {shape(CPU=3)})
    assert waiting.needed == {each.name for each in starting}

    assert staged(demand, small_pods(NodeState.JOINED), limit=4).launch == {"big": 2}


@pytest.mark.parametrize(
    ("state", "age_minutes"),
    [(NodeState.STARTING, 1), (NodeState.STARTING, 3), (NodeState.STUCK, 0)],
)
def test_large_work_does_not_wait_for_small_pods_that_are_slow(state, age_minutes):
    assert staged(actors(1, 1, 3, 3), small_pods(state, age_minutes)).launch == {"big": 2}


@pytest.mark.parametrize(
    ("demand", "small", "limit"),
    [
        (actors(1, 3), SMALL, None),
        (actors(1, 1, 3, 3), SMALL, 2),
        (actors(1, 1, 3, 3), replace(SMALL, unavailable="quota"), None),
        (actors(1, 1, 3, 3), replace(SMALL, priority=-1), None),
    ],
    ids=["no risk", "no slots", "unavailable", "lower priority"],
)
def test_a_plan_is_launched_whole_where_stages_are_of_no_use(demand, small, limit):
    assert staged(demand, types=[small, BIG], limit=limit) == plan([small, BIG], [], demand, limit)


@pytest.mark.parametrize("seed", range(40))
def test_stages_end_within_the_limits_with_nothing_deferred(seed):
    """A stand-in for Ray fills each pod, as it joins, with the actors in a random order."""
    rng = random.Random(seed)
    waiting, limit = rng.choices([1, 1, 2, 3, 3], k=rng.randint(2, 7)), rng.choice([None, 3, 5])
    nodes = []
    while (now := staged(actors(*waiting), nodes, limit=limit)).launch:
        for kind in [each for each in TYPES for _ in range(now.launch.get(each.name, 0))]:
            free = kind.resources["CPU"]
            for cpus in rng.sample(waiting, len(waiting)):
                if cpus <= free:
                    free -= cpus
                    waiting.remove(cpus)
            nodes.append(node(f"n{len(nodes)}", kind, CPU=free))
        made = Counter(each.type_name for each in nodes)
        assert made <= Counter(small=4, big=2) and len(nodes) <= (limit or 6)
    assert not now.deferred
    assert sum(unmet.count for unmet in now.held) == len(waiting)
