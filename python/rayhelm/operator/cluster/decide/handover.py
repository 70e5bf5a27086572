"""Has pods that wait for a node give their slots, in a quota or a limit, to work that can run."""

from collections.abc import Sequence
from dataclasses import replace

from rayhelm.api.demand import Demand
from rayhelm.operator.cluster.decide.memory import Backoff, Handover, Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.shared.pod import QUOTA_EXCEEDED, Fault, Pod
from rayhelm.planner import Node, NodeType, plan
from rayhelm.planner.limits import cost_left

# Time for a quota to notice the free slot, and for the other type to take it.
_ASIDE_SECONDS = 30
_STANDING_ASIDE = Fault("StandingAside", "found no node, and leaves its slot to work that can run")


def stand_aside(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """Hold the givers back for a while. A handover that did not help is not soon repeated."""
    if not (handover := memory.handover):
        return
    age = now - handover.time
    has_helped = any(pod.type_name in handover.takers for pod in steps.joined)
    patience = 60 * seen.target.cluster.spec.unschedulable_timeout_minutes + _ASIDE_SECONDS
    if has_helped or age > patience:
        memory.handover = None
    elif age < _ASIDE_SECONDS:
        for name in sorted(handover.givers):
            steps.unavailable.setdefault(name, _STANDING_ASIDE)


def hand_over(
    staying: Sequence[Pod],
    types: Sequence[NodeType],
    nodes: Sequence[Node],
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> None:
    waiting = [pod for pod in staying if pod.is_unschedulable and pod.name not in seen.nodes]
    if memory.handover or not waiting or not seen.ray:
        return
    limit = seen.target.cluster.spec.max_workers
    over_quota = {name for name, f in steps.unavailable.items() if f.reason == QUOTA_EXCEEDED}
    lacks_slots = bool(over_quota) or (limit is not None and len(nodes) - 1 >= limit)
    max_cost = seen.target.cluster.spec.max_cost
    if not lacks_slots and (max_cost is None or not steps.plan.held or steps.plan.launch):
        return
    costs, money = {each.name: each.cost for each in types}, cost_left(types, nodes, max_cost)
    if max_cost is not None:
        max_cost += sum(costs.get(pod.type_name, 0) for pod in waiting)
    givers = frozenset(pod.type_name for pod in waiting)
    types = [replace(t, unavailable=None) if t.name in over_quota else t for t in types]
    types = [replace(each, min_workers=0) for each in types]
    # What would start but for the quota or the limit, and would not wait for the same nodes.
    work = Demand(seen.ray.demand.tasks, seen.ray.demand.gangs)
    wanted = plan(types, nodes, work, None, max_cost).launch
    if not (launch := {name: count for name, count in wanted.items() if name not in givers}):
        return
    memory.handover = Handover(givers, frozenset(launch), now)
    for name in launch.keys() & over_quota:
        memory.backoffs[name] = replace(Backoff(seen.target.hashes[name]), until=now + 1)
    why = "it found no node, and work that can run needs its slot"
    newest_first = sorted(waiting, key=lambda pod: (-pod.created, pod.name))
    money -= sum(costs[name] * count for name, count in launch.items())
    for index, pod in enumerate(newest_first):
        if index >= lacks_slots * sum(launch.values()) and round(money, 9) >= 0:
            break
        money += costs.get(pod.type_name, 0)
        steps.removals.append(Removal(pod, "Yielded", why, only_if_unchanged=True))
