"""`spareWorkers`: idle pods beyond what work uses, in the room that work leaves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rayhelm.api.demand import Demand
from rayhelm.planner import planning
from rayhelm.planner.catalog import new_pods
from rayhelm.planner.limits import Limits, cost_left, is_busy
from rayhelm.planner.model import Node, NodeState, NodeType, Plan

_GONE = (NodeState.STUCK, NodeState.LEAVING)


def with_spares(
    types: Sequence[NodeType],
    nodes: Sequence[Node],
    demand: Demand,
    max_workers: int | None,
    max_cost: float | None,
    plan: Plan,
) -> Plan:
    """Add the missing spares to the plan, and name the pods that can serve as spares."""
    wanted = {each.name: each.spare_workers for each in types if each.spare_workers}
    if not wanted:
        return plan
    pods = [*nodes]
    for each in types:
        pods += new_pods(each, plan.launch.get(each.name, 0), "~launch")
    free = [
        pod
        for pod in pods
        if pod.type_name in wanted and not (pod.is_head or pod.state in _GONE or is_busy(pod))
    ]
    if demand.waiting and free:
        # A pod that only a minimum or the floor holds is as good as a spare.
        bare = [replace(each, min_workers=0) for each in types]
        work = Demand(demand.tasks, demand.gangs)
        taken = planning.plan(bare, pods, work, max_workers, max_cost).needed
        free = [pod for pod in free if pod.name not in taken]
    spares = frozenset(pod.name for pod in free)
    if plan.held and (max_workers is not None or max_cost is not None):
        going = spares - plan.needed
        others = [n for n in nodes if n.name not in going and n.state is not NodeState.LEAVING]
        freed = planning.plan(types, others, demand, max_workers, max_cost)
        if freed.held_count < plan.held_count:
            return replace(plan, spares=spares, spares_yield=True)
    limits, have = Limits.of(types, pods, max_workers), Counter(pod.type_name for pod in free)
    added, reasons = Counter[str](), dict(plan.reasons)
    money = cost_left(types, pods, max_cost)
    for name in () if plan.deferred else sorted(wanted, key=lambda n: (limits.types[n].cost, n)):
        missing = limits.types[name].holding(wanted[name] - have[name])
        count = min(missing, limits.most(name, added, money - limits.cost(added)))
        if count > 0:
            added[name] = count
            why = f"spareWorkers is {wanted[name]}"
            reasons[name] = f"{reasons[name]}; {why}" if name in reasons else why
    launch = dict(sorted((Counter(plan.launch) + added).items()))
    return replace(plan, launch=launch, reasons=reasons, cost=limits.cost(launch), spares=spares)
