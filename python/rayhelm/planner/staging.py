"""What part of a plan to launch now, given that Ray and not the plan places the work.

Ray fills each pod as it joins with whatever fits. Small work can so take the room that was meant
for large work, which then needs a further pod, or never runs. Where that risk costs more than
avoiding it, the small work first gets pods that are too small for the large work.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from rayhelm.api.demand import Demand, Shape
from rayhelm.planner import catalog, planning
from rayhelm.planner.inputs import Inputs
from rayhelm.planner.limits import Limits, cost_left, free_room
from rayhelm.planner.model import Node, NodeState, NodeType, Plan
from rayhelm.planner.solver import most
from rayhelm.planner.workload import Workload

OLD_MINUTES = 3
"""From this age on, a pod's age makes no difference."""
_PATIENCE_MINUTES = 1  # The longest that large work waits for the pods of small work.
_MOST_SHAPES = 8
_MOST_PODS = 50  # In a larger launch, one pod more matters less than the wait.


def first_stage(
    types: Sequence[NodeType],
    nodes: Sequence[Node],
    demand: Demand,
    max_workers: int | None,
    plan: Plan,
    max_cost: float | None = None,
) -> Plan:
    """Return the plan to act on now: `plan` itself, or one for its small work alone."""
    if (
        not 0 < sum(plan.launch.values()) <= _MOST_PODS
        or not 1 < len(demand.tasks) <= _MOST_SHAPES
        or plan.held
        or demand.gangs
        or demand.floor
        or any(each.hosts > 1 for each in types)
        or Limits.of(types, nodes, max_workers).minimum_launch
    ):
        return plan
    stages = _Stages(Inputs(types, nodes, demand, max_workers))
    at_once = stages.likely_cost(range(len(stages.work.shapes)), plan, nodes)
    if at_once <= plan.cost:
        return plan
    choices = filter(None, map(stages.small_first, stages.splits()))
    cost, first = min(choices, key=lambda choice: choice[0], default=(at_once, plan))
    if cost >= at_once or cost > cost_left(types, nodes, max_cost):
        return plan
    why = "; first, so that this work leaves the larger pods to larger work"
    reasons = {name: reason + why for name, reason in first.reasons.items()}
    return replace(
        first, reasons=reasons, infeasible=plan.infeasible, needed=plan.needed | first.needed
    )


class _Stages:
    def __init__(self, inputs: Inputs) -> None:
        self._types = catalog.as_ray_sees(inputs.types, inputs.nodes)
        self._nodes, self._max_workers = inputs.nodes, inputs.max_workers
        self.work = Workload(inputs.demand.tasks, (), self._types, inputs.nodes)
        self._new = {name: self.work.new_pod(each) for name, each in self._types.items()}

    def splits(self) -> list[frozenset[int]]:
        """Return the sets of items that a type can hold, short of all."""
        held = {pod.takes for pod in self._new.values()}
        return sorted(
            (items for items in held if 0 < len(items) < len(self.work.shapes)), key=sorted
        )

    def small_first(self, small: frozenset[int]) -> tuple[float, Plan] | None:
        """Return the likely cost of both stages, and the first. None if it is not to be had."""
        narrow = self._narrow_types(small)
        own = {node.name for node in self._nodes if node.type_name in narrow}
        # Small work must not count on a larger pod that is on its way.
        nodes = [
            n
            if n.name in own or n.state is NodeState.JOINED
            else replace(n, state=NodeState.LEAVING)
            for n in self._nodes
        ]
        first = self._plan([self._types[name] for name in narrow], nodes, self._tasks(small))
        awaited = [n for n in nodes if n.name in first.needed and n.state is NodeState.STARTING]
        is_awaited = any(node.age_minutes < _PATIENCE_MINUTES for node in awaited)
        if first.held or first.infeasible or not (first.launch or is_awaited):
            return None
        large = [item for item in range(len(self.work.shapes)) if item not in small]
        after = [*self._nodes, *_taken(first)]
        second = self._plan(list(self._types.values()), after, self._tasks(large))
        first = replace(first, deferred=frozenset(self._tasks(large)))
        return first.cost + self.likely_cost(large, second, after), first

    def likely_cost(self, items: Collection[int], plan: Plan, nodes: Sequence[Node]) -> float:
        """Add half of what mending the worst placement takes: Ray's order is as good as random."""
        stranded = self._stranded(items, plan, nodes)
        if not stranded:
            return math.inf if plan.held else plan.cost
        full = [replace(node, state=NodeState.LEAVING) for node in nodes]
        mending = self._plan(list(self._types.values()), [*full, *_taken(plan)], stranded)
        return math.inf if plan.held or mending.held else plan.cost + mending.cost / 2

    def _stranded(
        self, items: Collection[int], plan: Plan, nodes: Sequence[Node]
    ) -> dict[Shape, int]:
        """Return what is left if the largest pods join first and small work lands first."""
        work = self.work
        joined = [
            work.supply(n.type_name, free_room(n), catalog.labels_of(n), n.dynamic_labels)
            for n in nodes
            if n.state is NodeState.JOINED
        ]
        coming = Counter(n.type_name for n in nodes if n.state is NodeState.STARTING)
        coming.update(plan.launch)
        pods = [self._new[name] for name in coming.elements() if name in self._new]
        pods.sort(key=lambda pod: (len(pod.takes), pod.cost, pod), reverse=True)
        order = sorted(items, key=lambda item: work.items[item].worth)
        left = {item: work.task_counts[item] for item in order}
        for pod in (*sorted(joined), *pods):
            room = list(pod.room)
            for item in filter(pod.takes.__contains__, order):
                count = most(room, work.items[item].needs, left[item])
                left[item] -= count
                for dimension, amount in work.items[item].needs:
                    room[dimension] -= amount * count
        return {work.shapes[item]: count for item, count in left.items() if count}

    def _narrow_types(self, small: frozenset[int]) -> list[str]:
        """Return the types that hold only small work, suit it as well as any, and start in time."""
        ranks = {name: self.work.ranks(pod) for name, pod in self._new.items()}
        best = {item: min(each[item] for each in ranks.values() if item in each) for item in small}
        names = [name for name, own in ranks.items() if own and own.items() <= best.items()]
        # A pod that has outlasted the patience gives large work its turn, joined or not. So a
        # stream of small work cannot put it off again and again.
        is_over = any(
            node.state in (NodeState.UNSCHEDULED, NodeState.STUCK)
            or _PATIENCE_MINUTES <= node.age_minutes < OLD_MINUTES
            for node in self._nodes
            if node.type_name in names
        )
        return [] if is_over else names

    def _tasks(self, items: Collection[int]) -> dict[Shape, int]:
        return {self.work.shapes[item]: self.work.task_counts[item] for item in items}

    def _plan(self, types: list[NodeType], nodes: list[Node], tasks: dict[Shape, int]) -> Plan:
        types = [replace(each, min_workers=0) for each in types]
        return planning.plan(types, nodes, Demand(tasks), self._max_workers)


def _taken(plan: Plan) -> list[Node]:
    """Return the plan's launches as pods that count toward the limits and offer no room."""
    names = Counter(plan.launch).elements()
    return [Node(f"~{n}", name, NodeState.LEAVING) for n, name in enumerate(names)]
