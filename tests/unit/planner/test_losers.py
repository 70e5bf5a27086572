"""What is said of the types that a plan does not launch."""

import random
import re
from dataclasses import replace

import pytest

from rayhelm.planner import Demand, plan, why_not
from support.planning import node_type, random_case, tasks


def reasons(types, demand, limit=None):
    return why_not(types, [], demand, limit, plan(types, [], demand, limit))


@pytest.mark.parametrize("seed", range(30))
def test_no_reason_contradicts_the_plan(seed):
    rng, (types, counts) = random.Random(seed), random_case(seed)
    types = [replace(kind, priority=rng.choice([0, 0, 1])) for kind in types]
    limit = rng.choice([None, None, 5])
    chosen = plan(types, [], Demand(counts), limit)
    said = why_not(types, [], Demand(counts), limit, chosen)
    assert said.keys() == {kind.name for kind in types} - chosen.launch.keys()
    for reason in said.values():
        assert "None" not in reason
        if costs := re.search(r"costs (\S+), not (\S+)", reason):
            assert float(costs[1]) > float(costs[2]) == pytest.approx(chosen.cost, rel=1e-5)


def test_of_many_types_only_the_closest_rivals_are_priced():
    said = reasons([node_type(f"t{n}", n, CPU=4) for n in range(100, 0, -1)], tasks(4, CPU=1))
    priced = {name: reason for name, reason in said.items() if "costs" in reason}
    assert priced == {f"t{n}": f"a plan with it costs {n}, not 1" for n in range(2, 6)}
    assert said["t100"] == "the search found no better plan with it"
