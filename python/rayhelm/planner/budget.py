"""`maxCost`: which pods to buy when the whole plan costs too much.

It chooses a number of pods for each type, and the usual plan is then made with those as limits.
"""

from bisect import bisect_right
from collections import Counter
from dataclasses import replace

from rayhelm.api.demand import Demand, Gang, Shape
from rayhelm.planner import catalog
from rayhelm.planner.inputs import Inputs, Planner
from rayhelm.planner.limits import Limits, affordable, cost_left
from rayhelm.planner.model import NodeState, NodeType, Plan
from rayhelm.planner.solver import Bin
from rayhelm.planner.solver.greedy import first_fit
from rayhelm.planner.workload import Workload

_MOST_ROUNDS = 4
_MOST_STEPS = 5000  # Each is one shape tried on one type.


def within_cost(planner: Planner, inputs: Inputs) -> Plan:
    nodes, limits = inputs.nodes, inputs.limits()
    result = _Budget(planner, inputs, limits).plan(inputs.demand)
    stuck = {n.name for n in nodes if n.state is NodeState.STUCK} - limits.minimum_nodes
    if result.held and stuck & result.needed:
        # A pod that cannot start must not use up the money for one that can.
        types = [replace(t, unavailable=limits.unavailable.get(t.name)) for t in inputs.types]
        others = replace(inputs, types=types, nodes=[n for n in nodes if n.name not in stuck])
        if _Budget(planner, others, others.limits()).plan(inputs.demand).cost > result.cost:
            return replace(result, needed=result.needed - stuck)
    return result


class _Budget:
    def __init__(self, planner: Planner, inputs: Inputs, limits: Limits) -> None:
        self._planner, self._nodes, self._limits = planner, inputs.nodes, limits
        self._types = catalog.as_ray_sees(limits.types.values(), inputs.nodes)
        self._money = cost_left(limits.types.values(), inputs.nodes, inputs.max_cost)
        self._why = f"more would pass the cluster's maxCost ({inputs.max_cost:g})"

    def plan(self, demand: Demand) -> Plan:
        limits, none = self._limits, Counter[str]()
        most = self._rooms(none)
        if most:
            whole = self._at_any_cost(self._capped(most), demand)
            if self._fits(whole):
                return whole
        result = self._at_any_cost(self._capped(none), demand)
        if not most:
            return result
        # Priorities give way where that lets more of the work run.
        flat = [replace(each, priority=0) for each in self._capped(most)]
        gangs = [unmet.demand for unmet in result.held if isinstance(unmet.demand, Gang)]
        if len({each.priority for each in self._types.values()}) > 1 and self._fits(
            cheapest := self._at_any_cost(flat, demand)
        ):
            gangs, result = [], self._with(Counter(cheapest.launch), demand)
        if gangs:
            result = self._with(self._for_gangs(gangs, flat, demand), demand)
        for _ in range(_MOST_ROUNDS):
            launch = Counter(result.launch)
            if not (more := self._most_work(result, launch - limits.minimum_launch)):
                break
            result, before = self._with(launch + more, demand), result
            if result.launch == before.launch:
                break
        return result

    def _at_any_cost(self, types: list[NodeType], demand: Demand) -> Plan:
        return self._planner(Inputs(types, self._nodes, demand, self._limits.max_workers))

    def _fits(self, plan: Plan) -> bool:
        return round(plan.cost - max(0, self._money), 9) <= 0

    def _left(self, added: Counter[str]) -> float:
        return self._money - self._limits.cost(self._limits.minimum_launch + added)

    def _rooms(self, added: Counter[str]) -> Counter[str]:
        limits, money = self._limits, self._left(added)
        rooms = {
            n: t.whole(min(limits.room(n, added), affordable(t, money)))
            for n, t in self._types.items()
        }
        return +Counter(rooms)

    def _with(self, launch: Counter[str], demand: Demand) -> Plan:
        return self._at_any_cost(self._capped(launch - self._limits.minimum_launch), demand)

    def _capped(self, added: Counter[str]) -> list[NodeType]:
        limits = self._limits
        most = limits.pods + limits.minimum_launch + added
        return [
            replace(each, max_workers=most[name], capped_by=self._why)
            if most[name] < each.max_workers and name not in limits.unavailable
            else each
            for name, each in limits.types.items()
        ]

    def _for_gangs(self, held: list[Gang], types: list[NodeType], demand: Demand) -> Counter[str]:
        """Pay for as many gangs as fit whole, the smallest first."""
        work = Workload({}, held, self._types, self._nodes)
        size = {g: sum(work.items[i].worth * n for i, n in parts) for g, parts in work.gangs}
        held = sorted(held, key=lambda gang: size.get(gang, 0))
        placed = tuple((Counter(demand.gangs) - Counter(held)).elements())

        def plan_for(count: int) -> Plan:
            return self._at_any_cost(types, Demand(gangs=(*placed, *held[:count])))

        counts = range(1, len(held) + 1)
        count = bisect_right(counts, False, key=lambda n: not self._fits(plan_for(n)))
        return Counter(plan_for(count).launch if count else {})

    def _most_work(self, plan: Plan, added: Counter[str]) -> Counter[str]:
        """Branch and bound on the number of pods of each type, each pod filled greedily."""
        held = [unmet for unmet in plan.held if isinstance(unmet.demand, Shape)]
        held = [unmet for unmet in held if not unmet.floor] or held
        if not held or not (rooms := self._rooms(added)):
            return Counter()
        tasks = {unmet.demand: unmet.count for unmet in held if isinstance(unmet.demand, Shape)}
        work = Workload(tasks, (), self._types, self._nodes)
        pods = {name: work.new_pod(self._types[name]) for name in rooms}
        bins = {name: Bin(pod.room, pod.takes, 1, pod.cost) for name, pod in pods.items()}
        best, most_worth, steps = Counter[str](), 0.0, 0
        # The last entry is the most pods of the next type to try, in a branch that is resumed.
        stack = [(0.0, Counter[str](), rooms, list(work.task_counts), rooms.total())]
        while stack:
            worth, bought, rooms, left, at_most = stack.pop()
            paid = Counter({name: self._types[name].holding(n) for name, n in bought.items()})
            if worth > most_worth + 1e-9:
                best, most_worth = paid, worth
            money, slots = self._left(added + paid), self._limits.slots(added + paid)
            options = []
            for name, room in rooms.items():
                own, steps = self._types[name], steps + len(left)
                more = own.whole(min(slots, affordable(own, money)))
                count = min(room, paid[name] - bought[name] + more)
                if count and (pattern := first_fit(work.items, bins[name], left)):
                    gain = sum(work.items[item].worth * n for item, n in pattern)
                    count = min(count, *(left[item] // n for item, n in pattern))
                    options.append(
                        (gain / pods[name].cost, own.priority, gain, name, count, pattern)
                    )
            if not options:
                if steps > _MOST_STEPS:
                    break
                continue
            rate, _, gain, name, count, pattern = max(options)
            has_free = paid != bought or any(not self._types[each].cost for each in rooms)
            if worth + rate * money <= most_worth + 1e-9 and not has_free:
                continue
            taken = min(count, at_most)
            if taken:
                stack.append((worth, bought, rooms, left, taken - 1))
            after = left.copy()
            for item, n in pattern:
                after[item] -= n * taken
            # A branch with fewer pods of a type takes no more of them later.
            rest = rooms - Counter({name: taken if taken == count else rooms[name]})
            stack.append(
                (worth + gain * taken, bought + Counter({name: taken}), rest, after, rest.total())
            )
        return best
