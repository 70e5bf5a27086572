"""For the planner's tests: short ways to write its input, an exact solver, and random cases."""

import random
from collections import Counter

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from rayhelm.planner import Demand, Node, NodeState, NodeType, Shape

G = 10**9


def shape(**resources):
    return Shape.of(resources)


def tasks(count, **resources):
    return Demand({Shape.of(resources): count})


def node_type(name, cost=1, max_workers=100, *, labels=None, priority=0, least=0, down=None, **has):
    return NodeType(name, has, labels or {}, cost, priority, least, max_workers, down)


def node(name, kind, state=NodeState.JOINED, *, labels=None, groups=None, busy=False, **available):
    """A pod of a type. `available` names what differs from an empty one."""
    total = {**kind.resources, f"node:{name}": 1}
    if state is not NodeState.JOINED:
        return Node(name, kind.name, state, kind.resources, kind.resources, kind.labels)
    free = {key: amount for key, amount in (total | available).items() if amount}
    own = {**kind.labels, "ray.io/node-id": name, **(labels or {})}
    return Node(name, kind.name, state, total, free, own, groups or {}, busy=busy)


def launched(types, launch, state=NodeState.STARTING, prefix="new"):
    return [
        node(f"{prefix}-{kind.name}-{number}", kind, state)
        for kind in types
        for number in range(launch.get(kind.name, 0))
    ]


def _patterns(room, shapes):
    """Every way to fill a pod in which the last shape takes all that it can."""
    patterns = [((), room)]
    for index, (each, count) in enumerate(shapes):
        longer = []
        for pattern, left in patterns:
            fit = min([count, *(int(left.get(k, 0) / n + 1e-9) for k, n in each.resources)])
            for taken in [fit] if index == len(shapes) - 1 else range(fit + 1):
                after = left | {k: left.get(k, 0) - n * taken for k, n in each.resources}
                longer.append(((*pattern, taken), after))
        patterns = longer
    return [pattern for pattern, _ in patterns]


def exact_cost(offers, counts, most_pods=np.inf):
    """The least cost that holds the counts, or None, by HiGHS over all patterns.

    An offer is a pod's resources, its cost, and how many there are.
    """
    shapes = list(counts.items())
    columns = [(k, p) for k, (room, _, _) in enumerate(offers) for p in _patterns(room, shapes)]
    if not columns:
        return None if any(counts.values()) else 0
    holds = np.array([pattern for _, pattern in columns]).T
    uses = np.array([[owner == k for owner, _ in columns] for k in range(len(offers))], float)
    solution = milp(
        [offers[owner][1] for owner, _ in columns],
        integrality=np.ones(len(columns)),
        bounds=Bounds(0, np.inf),
        constraints=[
            LinearConstraint(holds, lb=list(counts.values())),
            LinearConstraint(uses, ub=[pods for _, _, pods in offers]),
            LinearConstraint(np.ones(len(columns)), ub=most_pods),
        ],
        options={"mip_rel_gap": 0},
    )
    assert solution.status in (0, 2), solution.message
    return solution.fun if solution.status == 0 else None


CPU_SHAPES = [
    shape(CPU=1),
    shape(CPU=2),
    shape(CPU=4),
    shape(CPU=0.5, memory=1 * G),
    shape(CPU=1, memory=2 * G),
    shape(CPU=1, memory=6 * G),
    shape(CPU=2, memory=8 * G),
    shape(CPU=4, memory=20 * G),
]


def random_case(seed):
    """Cloud-like pod sizes at noisy prices, and up to four shapes that some type can hold."""
    rng = random.Random(seed)
    types = []
    sizes = [(cpus, per_cpu) for cpus in (3, 7, 15, 31) for per_cpu in (2, 4, 8)]
    for cpus, per_cpu in rng.sample(sizes, rng.randint(2, 5)):
        memory = cpus * per_cpu
        cost = round((cpus + memory / 8) * rng.uniform(0.9, 1.1), 3)
        types.append(
            node_type(f"c{cpus}m{memory}", cost, 200, CPU=cpus, memory=memory * G * 7 // 10)
        )
    counts = Counter()
    if rng.random() < 0.35:
        types.append(node_type("gpu1", 40.25, 200, CPU=7, memory=18_200_000_000, GPU=1))
        types.append(node_type("gpu4", 166, 200, CPU=31, memory=84 * G, GPU=4))
        counts[rng.choice([shape(CPU=1, GPU=1), shape(CPU=2, GPU=0.5)])] = rng.randint(1, 12)
    possible = [
        each
        for each in CPU_SHAPES
        if any(all(kind.resources[k] >= n for k, n in each.resources) for kind in types)
    ]
    for each in rng.sample(possible, rng.randint(1, 3)):
        counts[each] = rng.choice([1, 3, 10, 25, 60, 150])
    return types, dict(counts)
