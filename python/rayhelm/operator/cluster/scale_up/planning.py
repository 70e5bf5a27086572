"""Asks the planner what the demand needs, and launches that."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rayhelm.api.demand import Gang, Shape
from rayhelm.operator.cluster.per_pod import PerPod
from rayhelm.operator.cluster.removal.candidate import Verdict
from rayhelm.operator.cluster.retries import Retry
from rayhelm.operator.cluster.scale_up.downsizing import Downsizing, DownsizingMemory
from rayhelm.operator.cluster.scale_up.fleet import Fleet, fleet_of
from rayhelm.operator.cluster.scale_up.handover import Handover
from rayhelm.operator.cluster.scale_up.slots import hand_over
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.planner import NodeState, Plan, first_stage, pace, plan, with_spares
from rayhelm.state.faults import QUOTA_EXCEEDED
from rayhelm.state.pod import Pod

# Ray shows work as waiting for up to a second, and one report, after it has landed on a node.
_SETTLE_SECONDS = 1.4
# Ray may begin to count a node's idle time this long after it has listed it.
_JOIN_SECONDS = 1


@dataclass
class PlanMemory:
    last: tuple[object, Plan, Plan] | None = None
    """What it was made from, the plan for the work, and that with the spares."""
    hopeless: tuple[int, frozenset[Shape | Gang]] = 0, frozenset()
    """A generation of the spec, and the work that would wait for ever under it and this head."""
    in_use: Mapping[str, float] = field(default_factory=dict)
    work_landed: float = 0
    launch_wanted: float | None = None
    unused_since: Mapping[str, float] = field(default_factory=dict)
    handover: Handover | None = None

    def hopeless_in(self, generation: int) -> frozenset[Shape | Gang]:
        return self.hopeless[1] if self.hopeless[0] == generation else frozenset()


@dataclass(frozen=True)
class Need:
    plan: Plan = field(default_factory=Plan)
    launch: Mapping[str, int] = field(default_factory=dict)
    """The part of the plan that starts now."""
    replacements: Mapping[str, str] = field(default_factory=dict)
    unneeded: Sequence[Pod] = ()
    unused_since: Mapping[str, float] = field(default_factory=dict)
    """For those of them that have never had work: since when none has waited for them."""
    taken_over: Mapping[Pod, str] = field(default_factory=dict)
    """Workers whose work cheaper pods stand ready for, each with why."""
    givers: Sequence[Pod] = ()
    """Pods without a node whose slots other work needs."""

    def must_yield(self, pod: Pod) -> bool:
        return self.plan.spares_yield and pod.name in self.plan.spares


def decide_need(
    seen: Seen,
    retries: PerPod[Retry],
    head: Pod | None,
    workers: Workers,
    verdict: Verdict,
    memory: PlanMemory,
    of_downsizing: DownsizingMemory,
) -> Need:
    if memory.handover and memory.handover.is_over(workers.just_joined, seen):
        memory.handover = None
    replacements = {k: v for k, v in verdict.replacements.items() if _may_launch(v, seen, workers)}
    if head is None or head.name not in seen.nodes:
        return Need(replacements=replacements)
    fleet = fleet_of(head, seen, retries, workers, verdict)
    made, current = _plan(fleet, memory), fleet.current
    launch = _launch_now(made, fleet, memory)

    needed = made.needed | _kept_spares(fleet.staying, seen, made)
    downsizing = Downsizing(fleet, made, needed, of_downsizing)
    takers = downsizing.decide(launching=launch)
    if downsizing.launch:
        launch = downsizing.launch
        made = replace(made, reasons=dict.fromkeys(launch, downsizing.why))
    # A replacement looks spare until the work of the pod that it replaces has moved.
    leaving = (node.name for node in fleet.nodes if node.state is NodeState.LEAVING)
    awaited = {*verdict.waiting, *verdict.owed, *leaving}
    spoken_for = {*needed, *takers, *(pod.name for pod in current if pod.replaces in awaited)}
    unneeded = [pod for pod in current if pod.name not in spoken_for]
    memory.unused_since = _unused_since(unneeded, seen, workers, memory.unused_since)

    givers: list[Pod] = []
    if memory.handover is None:
        memory.handover, givers = hand_over(fleet, made)
    launch = {name: count for name, count in launch.items() if _may_launch(name, seen, workers)}
    return Need(made, launch, replacements, unneeded, memory.unused_since, downsizing.ready, givers)


def _plan(fleet: Fleet, memory: PlanMemory) -> Plan:
    seen, workers, spec = fleet.seen, fleet.workers, fleet.seen.cluster.spec
    assert seen.ray
    inputs = fleet.types, fleet.nodes, seen.ray.demand, spec.max_workers
    if memory.last is None or memory.last[0] != (inputs, spec.max_cost):
        for_work = first_stage(*inputs, plan(*inputs, spec.max_cost), spec.max_cost)
        made = with_spares(*inputs, spec.max_cost, for_work)
        memory.last = (inputs, spec.max_cost), for_work, made
    _, for_work, made = memory.last
    if seen.ray.demand.waiting and _lacks_quota(for_work, workers):
        made = replace(for_work, spares=made.spares, spares_yield=True)
    # A type that is held back and failing is cured only by the new head.
    is_deadlocked = not workers.unavailable.keys().isdisjoint(seen.target.held_back)
    hopeless = (*made.infeasible, *(made.held if is_deadlocked else ()))
    memory.hopeless = seen.generation, frozenset(unmet.demand for unmet in hopeless)
    return _with_last_resorts(made, fleet)


def _with_last_resorts(made: Plan, fleet: Fleet) -> Plan:
    """Give work with nowhere else to go a pending pod, so that a node autoscaler can see it."""
    seen, types, nodes, spec = fleet.seen, fleet.types, fleet.nodes, fleet.seen.cluster.spec
    assert seen.ray
    shunned = {name for name, fault in fleet.workers.unavailable.items() if fault.is_pending}
    if not shunned or made.launch or made.deferred:
        return made
    if spec.max_cost is not None and any(node.state is NodeState.LEAVING for node in nodes):
        # What these free may add up to a pod that can start.
        return made
    types = [replace(each, unavailable=None) if each.name in shunned else each for each in types]
    nodes = [
        replace(node, state=NodeState.UNSCHEDULED) if node.state is NodeState.STUCK else node
        for node in nodes
    ]
    hopeful = plan(types, nodes, seen.ray.demand, spec.max_workers, spec.max_cost)
    return replace(made, launch=hopeful.launch, reasons=hopeful.reasons)


def _launch_now(made: Plan, fleet: Fleet, memory: PlanMemory) -> dict[str, int]:
    """While work that has just landed may still be counted in the demand, only the minimums."""
    seen, types, nodes = fleet.seen, fleet.types, fleet.nodes
    in_use: dict[str, float] = {}
    for node in (each for each in nodes if each.busy):
        for name, amount in node.total.items():
            in_use[name] = in_use.get(name, 0) + amount - node.available.get(name, 0)
    in_use.pop("object_store_memory", None)
    if any(amount > memory.in_use.get(name, 0) + 1e-6 for name, amount in in_use.items()):
        memory.work_landed = seen.now
    launch, memory.in_use = made.launch, in_use
    memory.launch_wanted = (memory.launch_wanted or seen.now) if launch else None
    age = seen.now - min(memory.work_landed, memory.launch_wanted or seen.now)
    if launch and age < _SETTLE_SECONDS + seen.cluster.demand_period_ms / 1000:
        present = Counter(pod.type_name for pod in fleet.staying)
        short = {each.name: each.holding(each.min_workers - present[each.name]) for each in types}
        launch = {
            name: min(count, short[name]) for name, count in launch.items() if short[name] > 0
        }
    hosts = {each.name: each.hosts for each in types}
    return pace(launch, nodes, seen.cluster.spec.upscaling_speed, hosts)


def _may_launch(type_name: str, seen: Seen, workers: Workers) -> bool:
    """False for a moment, where the work is not to go to another type."""
    backoff = workers.history.backoffs[type_name]
    is_shunned = backoff.fault is not None and backoff.fault.is_pending
    return not seen.lacks_secret and (seen.now >= backoff.until or is_shunned)


def _unused_since(
    unneeded: Sequence[Pod], seen: Seen, workers: Workers, before: Mapping[str, float]
) -> dict[str, float]:
    def has_only_idled(pod: Pod) -> bool:
        # The hosts of a group show as idle only since the last of them joined.
        hosts = [each for each in seen.pods if each.group == pod.group] if pod.group else [pod]
        joined = max(workers.history.careers[each.name].joined or seen.now for each in hosts)
        lifetime = seen.ray_time - joined - _JOIN_SECONDS
        return seen.is_idle(pod) and seen.nodes[pod.name].idle_seconds >= lifetime

    return {
        pod.name: before.get(pod.name, seen.now)
        for pod in unneeded
        if pod.name not in seen.nodes or (pod.name in before and has_only_idled(pod))
    }


def _lacks_quota(plan: Plan, workers: Workers) -> bool:
    """Whether the plan for the work, without spares, wants a type that a quota has refused."""
    return any(
        name in plan.launch or (plan.held and name in workers.unavailable)
        for name, backoff in workers.history.backoffs.items()
        if backoff.fault and backoff.fault.reason == QUOTA_EXCEEDED
    )


def _kept_spares(staying: Sequence[Pod], seen: Seen, plan: Plan) -> set[str]:
    """Keep those that have been idle longest: the others may be between two tasks."""
    if not plan.spares or plan.spares_yield:
        return set()

    def fitness(pod: Pod) -> tuple[bool, float, str]:
        node = seen.nodes.get(pod.name)
        return pod.name in plan.needed, node.idle_seconds if node else -1, pod.group

    kept, counts = set(), Counter[str]()
    for pod in sorted((p for p in staying if p.name in plan.spares), key=fitness, reverse=True):
        counts[pod.type_name] += 1
        if counts[pod.type_name] <= seen.cluster.workers[pod.type_name].spare_workers:
            kept.add(pod.name)
    return kept
