"""What holds for any cluster and any demand."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.demand import STRATEGIES
from rayhelm.planner import Demand, Gang, LabelRule, NodeState, Shape, plan
from support.planning import exact_cost, launched, node, node_type

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)
seeds = given(st.integers(0, 2**32))


@dataclass
class Case:
    types: list
    nodes: list
    demand: Demand
    limit: int | None

    def plan(self, nodes=None):
        return plan(self.types, self.nodes if nodes is None else nodes, self.demand, self.limit)


def random_cluster(seed, *, plain=False):
    """`plain` leaves out what the exact solver does not model: labels, gangs, floor and faults."""
    rng = random.Random(seed)

    def rarely(value, otherwise=None):
        return value if not plain and rng.random() < 0.2 else otherwise

    def a_shape():
        asked = {"CPU": rng.choice([0.5, 1, 1, 2, 3]), "memory": rng.choice([0, 0, 1, 3, 7])}
        asked["GPU"] = rng.choice([0, 0, 0, 0, 0.5, 1])
        rule = LabelRule("zone", (rng.choice("ab"),), rng.random() < 0.3)
        return Shape.of(asked, rarely([[rule]], []))

    def counts(most):
        return {a_shape(): rng.choice([1, 2, 5, 12, 40]) for _ in range(rng.randint(0, most))}

    types = []
    for number in range(rng.randint(1, 4)):
        most = rng.choice([0, 1, 2, 4, 50, 50, 50])
        types.append(
            node_type(
                f"t{number}",
                rng.choice([0, 1, 2.5, 3, 4, 7, 30]),
                most,
                labels={"zone": rng.choice("ab")},
                priority=rng.choice([0, 0, 0, 1, 2]),
                least=min(most, rng.choice([0, 0, 0, 1, 2])),
                down=rarely("quota"),
                CPU=rng.choice([1, 2, 4, 7]),
                memory=rng.choice([2, 8, 16]),
                GPU=rng.choice([0, 0, 0, 1, 2]),
            )
        )
    nodes = []
    for number in range(rng.choice([0, 0, 1, 3, 6])):
        kind = rarely(node_type("gone", CPU=2), rng.choice(types))
        usual = rng.choice([NodeState.JOINED, NodeState.JOINED, NodeState.STARTING])
        state = rarely(rng.choice([NodeState.STUCK, NodeState.LEAVING]), usual)
        free = rng.choice([0, 1, kind.resources["CPU"], kind.resources["CPU"]])
        nodes.append(node(f"n{number}", kind, state, CPU=free))
    gangs = tuple(
        Gang.placement_group(str(n), rng.choice(STRATEGIES), [a_shape()] * rng.randint(1, 4))
        for n in range(0 if plain else rng.choice([0, 0, 1, 3]))
    )
    demand = Demand(counts(3), gangs, rarely(counts(2), {}))
    return Case(types, nodes, demand, rng.choice([None, None, 3, 8]))


@seeded
@seeds
def test_limits_are_never_passed(seed):
    case = random_cluster(seed)
    launch = case.plan().launch
    pods = Counter(each.type_name for each in case.nodes)
    for kind in case.types:
        if kind.name in launch:
            assert not kind.unavailable
            assert 0 < launch[kind.name] <= kind.max_workers - pods[kind.name]
    if launch and case.limit is not None:
        assert sum(launch.values()) + len(case.nodes) <= case.limit


@seeded
@seeds
def test_what_is_said_to_fit_does_fit_on_the_needed_pods(seed):
    case = random_cluster(seed, plain=True)
    result = case.plan()
    placed = Counter(case.demand.tasks)
    placed.subtract({unmet.demand: unmet.count for unmet in result.held + result.infeasible})
    pods = [(each.available, 0, 1) for each in case.nodes if each.name in result.needed]
    pods += [(kind.resources, 0, result.launch.get(kind.name, 0)) for kind in case.types]
    assert exact_cost(pods, +placed) is not None


@seeded
@seeds
def test_work_is_held_only_when_no_pod_that_fits_it_may_be_launched(seed):
    case = random_cluster(seed, plain=True)
    result = case.plan()
    pods = Counter(each.type_name for each in case.nodes) + Counter(result.launch)
    if case.limit is not None and pods.total() >= case.limit:
        return
    for unmet in result.held:
        for kind in case.types:
            fits = all(kind.resources[name] >= n for name, n in unmet.demand.resources)
            assert not fits or pods[kind.name] >= kind.max_workers


@seeded
@seeds
def test_planning_again_launches_nothing_and_keeps_the_launched_pods_as_they_join(seed):
    case = random_cluster(seed)
    launch = case.plan().launch
    starting = launched(case.types, launch)
    joined = launched(case.types, launch, NodeState.JOINED)
    for count in sorted({0, 1, len(joined) // 2, len(joined)}):
        again = case.plan(case.nodes + joined[:count] + starting[count:])
        assert again.launch == {}
        assert {each.name for each in starting} <= again.needed


@seeded
@seeds
def test_removing_what_is_not_needed_comes_to_rest(seed):
    case = random_cluster(seed)
    nodes = case.nodes
    for step in range(8):
        result = case.plan(nodes)
        kept = [n for n in nodes if n.name in result.needed or n.available != n.total]
        if kept == nodes and not result.launch:
            return
        nodes = kept + launched(case.types, result.launch, prefix=f"step{step}")
    raise AssertionError(f"still changing: {result}")


@seeded
@seeds
def test_the_order_of_the_input_does_not_matter(seed):
    case = random_cluster(seed)
    rng = random.Random(seed)

    def shuffled(items):
        return rng.sample(list(items), len(items))

    tasks, floor = (dict(shuffled(each.items())) for each in (case.demand.tasks, case.demand.floor))
    demand = Demand(tasks, tuple(shuffled(case.demand.gangs)), floor)
    other = replace(case, types=shuffled(case.types), nodes=shuffled(case.nodes), demand=demand)
    assert other.plan() == case.plan()
