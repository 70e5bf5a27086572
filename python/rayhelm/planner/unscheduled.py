"""Plans around pods that wait for a node, so that they hold back only the work that chose them.

The work is split by the waiting type that it would choose if it were alone. Each part gets its
pods without the other waiting ones, and a last plan over all the work adds what is still missing.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rayhelm.api.demand import Demand, Gang, Shape, Unmet
from rayhelm.planner import catalog
from rayhelm.planner.inputs import Inputs, Planner
from rayhelm.planner.limits import NO_LIMIT, Limits
from rayhelm.planner.model import Node, NodeState, NodeType, Plan
from rayhelm.planner.reasons import for_minimum
from rayhelm.planner.workload import without_names

_NO_WAITING_TYPE = ""


def plan_around(planner: Planner, nodes: Sequence[Node], demand: Demand, limits: Limits) -> Plan:
    """`planner` takes a pod that waits for a node to be starting."""
    seen = catalog.as_ray_sees(limits.types.values(), nodes)
    types = [
        replace(each, min_workers=0, unavailable=limits.unavailable.get(name))
        for name, each in seen.items()
    ]
    waiting = {node.type_name for node in nodes if node.state is NodeState.UNSCHEDULED}
    launch = limits.minimum_launch.copy()
    causes = {name: [for_minimum(limits.types[name])] for name in launch}
    results: list[Plan] = []

    def add(result: Plan) -> None:
        results.append(result)
        launch.update(result.launch)
        for name in result.launch:
            causes.setdefault(name, []).append(result.reasons[name])

    # The types say what is unavailable, and the last plan says which stuck pods stay.
    live = _as_leaving(nodes, (n for n in nodes if n.state is NodeState.STUCK))
    for choice, part in sorted(_by_choice(planner, types, demand, waiting).items()):
        pods = [*live, *_on_their_way(launch, waiting)]
        hidden = [n for n in pods if n.state is NodeState.UNSCHEDULED and n.type_name != choice]
        add(_plan_without(planner, Inputs(types, pods, part, limits.max_workers), hidden))
    pods = [*nodes, *_on_their_way(launch, waiting)]
    add(planner(Inputs(list(limits.types.values()), pods, demand, limits.max_workers)))
    return Plan(
        launch=dict(sorted(launch.items())),
        reasons={name: "; ".join(causes[name]) for name in sorted(launch)},
        cost=limits.cost(launch),
        infeasible=results[-1].infeasible,
        held=_most_held(results),
        needed=frozenset(n.name for n in nodes if any(n.name in r.needed for r in results)),
    )


def _by_choice(
    planner: Planner, types: Sequence[NodeType], demand: Demand, waiting: set[str]
) -> dict[str, Demand]:
    """Split the demand by the waiting type on which it would spend most, alone and unlimited."""
    unlimited = {
        each.name: replace(each, max_workers=NO_LIMIT, unavailable=None)
        for each in types
        if each.name in waiting or (each.max_workers and not each.unavailable)
    }

    def choice(alone: Demand) -> str:
        launch = planner(Inputs(list(unlimited.values()), (), alone, None)).launch
        main = max(launch, key=lambda name: launch[name] * unlimited[name].cost, default="")
        return main if main in waiting else _NO_WAITING_TYPE

    tasks = {shape: choice(Demand({shape: count})) for shape, count in demand.tasks.items()}
    floor = {shape: choice(Demand({shape: count})) for shape, count in demand.floor.items()}
    alike: dict[object, list[Gang]] = {}
    for gang in sorted(demand.gangs):
        alike.setdefault(tuple(map(without_names, gang.options)), []).append(gang)
    gangs = [(group, choice(Demand(gangs=tuple(group)))) for group in alike.values()]
    return {
        name: Demand(
            {shape: demand.tasks[shape] for shape in tasks if tasks[shape] == name},
            tuple(gang for group, chosen in gangs if chosen == name for gang in group),
            {shape: demand.floor[shape] for shape in floor if floor[shape] == name},
        )
        for name in {*tasks.values(), *floor.values(), *(chosen for _, chosen in gangs)}
    }


def _plan_without(planner: Planner, inputs: Inputs, hidden: Sequence[Node]) -> Plan:
    """Plan as if the hidden pods were yet to be launched. They stand in for launches like them."""
    nodes, max_workers = inputs.nodes, inputs.max_workers
    names = {node.name for node in hidden}
    pods = Counter(node.type_name for node in nodes if not node.is_head)
    again = {node.type_name for node in hidden}
    offered = [
        replace(each, unavailable=None, max_workers=pods[each.name])
        if each.name in again and (each.unavailable or each.max_workers < pods[each.name])
        else each
        for each in inputs.types
    ]
    others = [node for node in nodes if node.name not in names]
    result = planner(Inputs(offered, others, inputs.demand, max_workers))
    launch, needed, unwanted = Counter(result.launch), set(result.needed), []
    for node in sorted(hidden, key=lambda node: node.name):
        if launch[node.type_name]:
            launch[node.type_name] -= 1
            needed.add(node.name)
        else:
            unwanted.append(node)
    is_over = max_workers is not None and launch.total() > max(0, max_workers - pods.total())
    if result.held or is_over:
        # The hidden pods do take up slots, and the reasons must be those of the real limits.
        return planner(replace(inputs, nodes=_as_leaving(nodes, unwanted)))
    return replace(result, launch=dict(+launch), needed=frozenset(needed))


def _as_leaving(nodes: Iterable[Node], these: Iterable[Node]) -> list[Node]:
    names = {node.name for node in these}
    return [replace(n, state=NodeState.LEAVING) if n.name in names else n for n in nodes]


def _on_their_way(launch: Counter[str], waiting: set[str]) -> list[Node]:
    """A new pod of a waiting type will wait too. The names sort after those of real pods."""
    return [
        Node(f"~{name}-{n}", name, NodeState.UNSCHEDULED if name in waiting else NodeState.STARTING)
        for name, count in launch.items()
        for n in range(count)
    ]


def _most_held(results: Sequence[Plan]) -> list[Unmet]:
    held: dict[tuple[Shape | Gang, bool], Unmet] = {}
    for result in reversed(results):
        for unmet in result.held:
            key = (unmet.demand, unmet.floor)
            if key not in held or held[key].count < unmet.count:
                held[key] = unmet
    return list(held.values())
