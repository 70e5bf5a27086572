"""Asks the planner what the demand needs, launches that, and lets the rest go idle."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rayhelm.api.model import ClusterSpec
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus
from rayhelm.operator.cluster.decide.handover import hand_over
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.retirement import may_try_drain
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.spares import kept_spares, lacks_quota
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.cluster.scale_up.downsizing import downsize
from rayhelm.operator.shared.pod import Fault, Pod
from rayhelm.planner import (
    OLD_MINUTES,
    Demand,
    Node,
    NodeState,
    NodeType,
    Plan,
    first_stage,
    node_types,
    pace,
    plan,
    with_spares,
)
from rayhelm.planner.catalog import new_pods

# Ray shows work as waiting for up to a second, and one report, after it has landed on a node.
_SETTLE_SECONDS = 1.4
# Demand can vanish for a moment between two batches of one job.
_SURPLUS_SECONDS = 10
# Ray may begin to count a node's idle time this long after it has listed it.
_JOIN_SECONDS = 1


def scale(
    staying: Sequence[Pod],
    leaving: Sequence[Pod],
    stuck: Mapping[str, Fault],
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> None:
    assert seen.ray and steps.head
    spec = seen.target.cluster.spec
    nodes = [Node(pod.name, pod.type_name, NodeState.LEAVING) for pod in leaving]
    # A group can start no sooner than its slowest host.
    waiting = {pod.unit for pod in staying if pod.is_unschedulable}
    given_up = {pod.unit for pod in staying if pod.name in stuck}
    for pod in (steps.head, *staying):
        # Coarse, so that the last plan stays good while only time passes.
        age_minutes = min((now - pod.created) // 60, OLD_MINUTES)
        if node := seen.nodes.get(pod.name):
            nodes.append(_joined(pod, node, age_minutes))
        elif pod.is_head:
            return
        else:
            state = NodeState.UNSCHEDULED if pod.unit in waiting else NodeState.STARTING
            state = NodeState.STUCK if pod.unit in given_up else state
            nodes.append(
                Node(
                    pod.name,
                    pod.type_name,
                    state,
                    age_minutes=age_minutes,
                    group=pod.group,
                    index=pod.host_index,
                )
            )
    types = [_as_found(each, seen, memory, steps) for each in node_types(seen.target.cluster)]
    by_name = {each.name: each for each in types}
    for old, name in steps.replacements.items():
        nodes += new_pods(by_name[name], by_name[name].hosts, f"for {old}")
    inputs = types, nodes, seen.ray.demand, spec.max_workers
    if memory.last_plan is None or memory.last_plan[0] != (inputs, spec.max_cost):
        for_work = first_stage(*inputs, plan(*inputs, spec.max_cost), spec.max_cost)
        whole = with_spares(*inputs, spec.max_cost, for_work)
        memory.last_plan = (inputs, spec.max_cost), for_work, whole
    _, for_work, steps.plan = memory.last_plan
    if seen.ray.demand.waiting and lacks_quota(for_work, memory, steps):
        steps.plan = replace(for_work, spares=steps.plan.spares, spares_yield=True)
    # A type that is held back and failing is mended only by the new head.
    is_deadlocked = not steps.unavailable.keys().isdisjoint(seen.target.held_back)
    hopeless = (*steps.plan.infeasible, *(steps.plan.held if is_deadlocked else ()))
    memory.cannot_run = frozenset(unmet.demand for unmet in hopeless)
    _add_last_resorts(types, nodes, seen.ray.demand, spec, steps)
    launch = steps.plan.launch
    settle_seconds = _SETTLE_SECONDS + seen.target.cluster.demand_period_ms / 1000
    if _age_of_demand(nodes, bool(launch), memory, now) < settle_seconds:
        launch = _minimums_of(launch, types, staying)
    steps.launch = pace(launch, nodes, spec.upscaling_speed, {t.name: t.hosts for t in types})
    # A replacement looks spare until the work of the pod that it replaces has moved.
    awaited = {*steps.outdated, *memory.owed, *(pod.name for pod in leaving)}
    needed = steps.plan.needed | kept_spares(staying, seen, steps.plan)
    spoken_for = downsize(staying, types, nodes, needed, seen, memory, now, steps)
    yielding = steps.plan.spares if steps.plan.spares_yield else ()
    kept = []
    for pod in staying:
        if pod.name in steps.outdated:
            kept.append(pod)
        elif pod.name in needed or pod.replaces in awaited:
            kept.append(pod)
            if (timers := memory.of(pod.name)).surplus_since or timers.owns or timers.is_probe:
                memory.update(pod.name, surplus_since=None, owns="", is_probe=False)
        elif pod.name in spoken_for:
            kept.append(pod)
            memory.update(pod.name, surplus_since=None)
        elif removal := _as_surplus(
            pod, pod.name in stuck, pod.name in yielding, seen, memory, now
        ):
            steps.removals.append(removal)
        else:
            kept.append(pod)
    hand_over(kept, types, nodes, seen, memory, now, steps)


def _joined(pod: Pod, node: RayNode, age_minutes: float) -> Node:
    return Node(
        pod.name,
        pod.type_name,
        NodeState.JOINED,
        node.total,
        node.available,
        node.labels,
        node.dynamic_labels,
        is_head=pod.is_head,
        busy=node.status is not RayNodeStatus.IDLE,
        age_minutes=age_minutes,
        group=pod.group,
        index=pod.host_index,
    )


def _as_found(node_type: NodeType, seen: Seen, memory: Memory, steps: Steps) -> NodeType:
    """Promise no more than a pod of the type delivered, or its work would start pods for ever."""
    if fault := steps.unavailable.get(node_type.name):
        node_type = replace(node_type, unavailable=fault.message.partition("\n")[0])
    delivered = memory.delivered.get(seen.target.hashes[node_type.name])
    if delivered is None:
        return node_type
    total, labels = delivered
    return replace(
        node_type,
        resources={k: min(n, total.get(k, 0)) for k, n in node_type.resources.items()},
        labels={key: labels[key] for key in node_type.labels if key in labels},
    )


def _add_last_resorts(
    types: list[NodeType], nodes: list[Node], demand: Demand, spec: ClusterSpec, steps: Steps
) -> None:
    """Give work with nowhere else to go a pending pod, so that a node autoscaler can see it."""
    shunned = {name for name, fault in steps.unavailable.items() if fault.is_pending}
    if not shunned or steps.plan.launch or steps.plan.deferred:
        return
    if spec.max_cost is not None and any(node.state is NodeState.LEAVING for node in nodes):
        # What these free may add up to a pod that can start.
        return
    types = [replace(each, unavailable=None) if each.name in shunned else each for each in types]
    nodes = [
        replace(node, state=NodeState.UNSCHEDULED) if node.state is NodeState.STUCK else node
        for node in nodes
    ]
    hopeful: Plan = plan(types, nodes, demand, spec.max_workers, spec.max_cost)
    steps.plan = replace(steps.plan, launch=hopeful.launch, reasons=hopeful.reasons)


def _age_of_demand(nodes: list[Node], wants_launch: bool, memory: Memory, now: float) -> float:
    """Demand is young only while work that has just landed may be counted in it."""
    in_use: dict[str, float] = {}
    for node in nodes:
        if node.busy:
            for name, amount in node.total.items():
                in_use[name] = in_use.get(name, 0) + amount - node.available.get(name, 0)
    in_use.pop("object_store_memory", None)
    if any(amount > memory.in_use.get(name, 0) + 1e-6 for name, amount in in_use.items()):
        memory.work_landed = now
    memory.in_use = in_use
    memory.launch_wanted = (memory.launch_wanted or now) if wants_launch else None
    return now - min(memory.work_landed, memory.launch_wanted or now)


def _minimums_of(
    launch: Mapping[str, int], types: list[NodeType], staying: Sequence[Pod]
) -> dict[str, int]:
    present = Counter(pod.type_name for pod in staying)
    short = {each.name: each.holding(each.min_workers - present[each.name]) for each in types}
    return {name: min(count, short[name]) for name, count in launch.items() if short[name] > 0}


def _as_surplus(
    pod: Pod, is_stuck: bool, must_yield: bool, seen: Seen, memory: Memory, now: float
) -> Removal | None:
    idle_seconds = seen.target.cluster.workers[pod.type_name].idle_seconds
    node, since = seen.nodes.get(pod.name), memory.of(pod.name).surplus_since
    if node is None:
        since = since or now
    elif since and not _was_never_used(pod, node, seen, memory, now):
        since = None
    memory.update(pod.name, surplus_since=since)
    is_unwanted = since is not None and now - since >= _SURPLUS_SECONDS
    if node is None:
        # One that runs could take work at any moment, so it leaves by a drain like the others.
        if pod.started is not None or not (is_unwanted or is_stuck or must_yield):
            return None
        why = "it had not started, and no work waits for it"
        return Removal(pod, "Surplus", why, only_if_unchanged=True)
    if not may_try_drain(pod, node, memory, now):
        return None
    if must_yield:
        return Removal(pod, "Yielded", "it was spare, and work needs its room", node.node_id)
    if node.idle_seconds >= idle_seconds:
        return Removal(pod, "Idle", f"it was idle for {idle_seconds / 60:g} minutes", node.node_id)
    if is_unwanted:
        return Removal(pod, "Surplus", "its work had found room elsewhere", node.node_id)
    return None


def _was_never_used(pod: Pod, node: RayNode, seen: Seen, memory: Memory, now: float) -> bool:
    """The hosts of a group show as idle only since the last of them joined."""
    hosts = [each for each in seen.pods if each.group == pod.group] if pod.group else [pod]
    joined = max(memory.of(each.name).joined or now for each in hosts)
    is_idle = node.status is RayNodeStatus.IDLE
    return is_idle and node.idle_seconds >= seen.ray_time - joined - _JOIN_SECONDS
