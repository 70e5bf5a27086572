"""Buys a type with `hosts` in whole groups, by branch and bound over plans that buy single pods.

Where such a plan ends in part of a group, there are two ways on: pay for that group whole, or do
without it. No plan further down is better than the one that was split, which bounds the search.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from rayhelm.api.demand import Gang
from rayhelm.planner import catalog
from rayhelm.planner.inputs import Inputs, Planner
from rayhelm.planner.limits import Limits
from rayhelm.planner.model import NodeType, Plan
from rayhelm.planner.workload import Workload

# A plan of many shapes can take a second, so fewer of those are tried.
_MOST_PLANS, _MOST_SLOW_PLANS, _FEW_SHAPES = 60, 4, 8

Caps = Mapping[str, tuple[int, str]]
"""For a type, the most pods that may be launched, and why."""


def in_whole_groups(planner: Planner, inputs: Inputs) -> Plan:
    if all(each.hosts == 1 for each in inputs.types):
        return planner(inputs)
    return _Search(planner, inputs).run()


class _Search:
    def __init__(self, planner: Planner, inputs: Inputs) -> None:
        self._planner, self._nodes, self._demand = planner, inputs.nodes, inputs.demand
        self._limits = inputs.limits()
        self._types = self._limits.types

    def run(self) -> Plan:
        demand, best = self._demand, None
        is_slow = len(demand.tasks) + len(demand.gangs) + len(demand.floor) > _FEW_SHAPES
        plans_left = _MOST_SLOW_PLANS if is_slow else _MOST_PLANS
        # Each entry: the groups that are paid for, as pods, and what limits the rest.
        stack: list[tuple[Plan, Caps]] = [(Plan(), {})]
        while stack and (best is None or plans_left > 0):
            paid, caps = stack.pop()
            result, plans_left = self._plan(paid, caps), plans_left - 1
            if best and _loss(result) >= _loss(best):
                continue
            split = [n for n, count in result.launch.items() if count % self._types[n].hosts]
            if split:
                name = max(split, key=lambda n: self._types[n].cost * self._types[n].hosts)
                stack += self._branches(name, result, paid, caps)
            else:
                best = result
        assert best
        return best

    def _branches(self, name: str, result: Plan, paid: Plan, caps: Caps) -> list[tuple[Plan, Caps]]:
        """The last is tried first. Its pods were within the limits, so it is always possible."""
        own, count = self._types[name], result.launch[name]
        fewer = {**caps, name: (own.whole(count), f"a further group of {name} would cost more")}
        # A higher priority, and idle accelerators, come before cost here too.
        for other in self._ranked_below(name):
            fewer[other] = result.launch.get(other, 0), f"{name} suits the work better"
        launch = {**paid.launch, name: own.holding(count)}
        reasons = {**paid.reasons, name: result.reasons[name]}
        branches = [(paid, fewer), (Plan(launch, reasons), caps)]
        if self._limits.max_workers is not None:
            # The rest of the group may take slots that other work needs more.
            why = f"the cluster's maxWorkers leaves no room for a further group of {name}"
            branches.insert(0, (paid, {**caps, name: (fewer[name][0], why)}))
        return branches

    def _plan(self, paid: Plan, caps: Caps) -> Plan:
        nodes = list(self._nodes)
        for name, count in paid.launch.items():
            nodes += catalog.new_pods(self._types[name], count, "~paid")
        limits = Limits.of(self._types.values(), nodes, self._limits.max_workers)
        types = [self._capped(each, limits, caps.get(name)) for name, each in self._types.items()]
        result = self._planner(Inputs(types, nodes, self._demand, limits.max_workers))
        launch = dict(sorted((Counter(result.launch) + Counter(paid.launch)).items()))
        reasons = result.reasons | paid.reasons
        return replace(result, launch=launch, reasons=reasons, cost=limits.cost(launch))

    def _capped(self, own: NodeType, limits: Limits, cap: tuple[int, str] | None) -> NodeType:
        name = own.name
        if name in limits.unavailable:
            return own
        most, why = own.max_workers, own.capped_by
        taken, room = limits.pods[name] + limits.minimum_launch[name], limits.room(name, Counter())
        if own.hosts > 1 and (whole := limits.most(name, Counter())) < room:
            most = taken + whole
            why = why or f"the limits leave no room for a further group of {own.hosts} x {name}"
        if cap and self._limits.pods[name] + cap[0] < most:
            most, why = self._limits.pods[name] + cap[0], cap[1]
        return replace(own, max_workers=most, capped_by=why)

    def _ranked_below(self, name: str) -> list[str]:
        demand, types = self._demand, catalog.as_ray_sees(self._types.values(), self._nodes)
        work = Workload({**demand.floor, **demand.tasks}, demand.gangs, types, self._nodes)
        ranks = {each: work.ranks(work.new_pod(types[each])) for each in types}
        return [
            other
            for other, theirs in ranks.items()
            if any(theirs.get(item, own) > own for item, own in ranks[name].items())
        ]


def _loss(result: Plan) -> tuple[int, float]:
    """The tasks and bundles that are left waiting, and then the cost."""
    sizes = (
        sum(n for _, n in each.demand.options[0]) if isinstance(each.demand, Gang) else each.count
        for each in result.held
    )
    return sum(sizes), result.cost
