"""Why a type is not in a plan. It plans again for some types, so the operator does not call it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rayhelm.api.demand import Demand, Shape, amount_text
from rayhelm.planner import catalog
from rayhelm.planner.limits import NO_LIMIT
from rayhelm.planner.model import Node, NodeType, Plan
from rayhelm.planner.planning import plan
from rayhelm.planner.reasons import listing
from rayhelm.planner.solver import most
from rayhelm.planner.workload import Workload

_MOST_PLANS = 4


def why_not(
    types: Sequence[NodeType],
    nodes: Sequence[Node],
    demand: Demand,
    max_workers: int | None,
    chosen: Plan,
    max_cost: float | None = None,
) -> dict[str, str]:
    """Return one line for each type that the plan does not launch."""
    seen = catalog.as_ray_sees(types, nodes)
    work = Workload({**demand.floor, **demand.tasks}, demand.gangs, seen, nodes)
    losers = [seen[each.name] for each in types if each.name not in chosen.launch]
    outranked = {each.name: _outranked(each, seen, work, chosen) for each in losers}
    reasons = {
        each.name: _unfit(each, work) or _all_of(outranked[each.name], each, work)
        for each in losers
    }
    rivals = [each for each in losers if not reasons[each.name]]
    rivals.sort(key=lambda each: (_dearness(each, work), each.name))
    for rival in rivals[:_MOST_PLANS]:
        forced = [replace(t, min_workers=1) if t.name == rival.name else t for t in types]
        other = plan(forced, nodes, demand, max_workers, max_cost)
        if rival.name not in other.launch or other.held_count > chosen.held_count:
            reasons[rival.name] = _holds_less(max_workers, max_cost)
        else:
            reasons[rival.name] = _compared(other, chosen, outranked[rival.name])
    return {name: why or "the search found no better plan with it" for name, why in reasons.items()}


def _unfit(loser: NodeType, work: Workload) -> str:
    if not work.shapes:
        return "no work that a pod can hold is waiting"
    if not work.new_pod(loser).takes:
        return listing([_lack(shape, loser) for shape in work.shapes], "; ")
    return "" if loser.max_workers else "its maxWorkers is 0"


def _outranked(
    loser: NodeType, types: Mapping[str, NodeType], work: Workload, chosen: Plan
) -> list[str]:
    """Return a reason for each item that it could hold, and that ranks a launched type better."""
    launched = {name: work.ranks(work.new_pod(types[name])) for name in chosen.launch}
    reasons = []
    for item, own in work.ranks(work.new_pod(loser)).items():
        holders = ((ranks[item], name) for name, ranks in launched.items() if item in ranks)
        best, winner = min(holders, default=(own, ""))
        if best >= own:
            continue
        if best[0] < own[0]:
            reasons.append(f"the work prefers the labels of {winner}")
        elif best[1] < own[1]:
            reasons.append(f"its accelerators would stand idle, and {winner} can take the work")
        else:
            priorities = f"{types[winner].priority}, not {loser.priority}"
            reasons.append(f"{winner} has a higher priority ({priorities})")
    return reasons


def _all_of(outranked: Sequence[str], loser: NodeType, work: Workload) -> str:
    """Return the first reason, if there is one for every item that the type could hold."""
    return outranked[0] if len(outranked) == len(work.new_pod(loser).takes) else ""


def _dearness(loser: NodeType, work: Workload) -> float:
    """Return its cost for the work that it holds most cheaply, against the best type's."""
    pod = work.new_pod(loser)
    items = map(work.items.__getitem__, pod.takes)
    return pod.cost / max(worth * most(pod.room, needs, NO_LIMIT) for needs, worth in items)


def _holds_less(max_workers: int | None, max_cost: float | None) -> str:
    if max_cost is not None:
        return f"within the cluster's maxCost ({max_cost:g}), a plan with it holds no more work"
    if max_workers is None:
        return "a plan with it holds no more of the work"
    return f"other types make better use of the cluster's maxWorkers ({max_workers})"


def _compared(other: Plan, chosen: Plan, outranked: Sequence[str]) -> str:
    if other.cost > chosen.cost:
        return f"a plan with it costs {other.cost:g}, not {chosen.cost:g}"
    if other.cost == chosen.cost:
        return "a plan with it costs the same"
    if outranked:
        return outranked[0]
    if chosen.held:
        return "a plan with it leaves other work waiting"
    return f"the search stopped short of a plan with it, which costs {other.cost:g}"


def _lack(shape: Shape, node_type: NodeType) -> str:
    for name, amount in shape.resources:
        own = catalog.amount_of(node_type.resources, name)
        if own < amount:
            gives = f"{name}={amount_text(name, own)}" if own else f"no {name}"
            return f"it gives Ray {gives}, too little for ({shape})"
    return f"it lacks the labels for ({shape})"
