"""The cluster as the planner takes it: its types as they have turned out, and its pods as nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rayhelm.operator.cluster.per_pod import PerPod
from rayhelm.operator.cluster.removal.candidate import Verdict
from rayhelm.operator.cluster.retries import Retry
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.planner import OLD_MINUTES, Node, NodeState, NodeType
from rayhelm.planner.catalog import new_pods
from rayhelm.planner.limits import Room
from rayhelm.state.pod import Pod


@dataclass(frozen=True)
class Fleet:
    seen: Seen
    retries: PerPod[Retry]
    workers: Workers
    staying: Sequence[Pod]
    current: Sequence[Pod]
    """Those of them that do not wait to be replaced."""
    types: list[NodeType]
    nodes: list[Node]

    def room(self) -> Room:
        spec = self.seen.cluster.spec
        return Room.among(self.types, self.nodes, spec.max_workers, spec.max_cost)


def fleet_of(
    head: Pod, seen: Seen, retries: PerPod[Retry], workers: Workers, verdict: Verdict
) -> Fleet:
    staying = [pod for pod in workers.sound if pod.name not in verdict.leaving]
    current = [pod for pod in staying if pod.name not in verdict.waiting]
    types = [_as_found(each, seen, workers) for each in seen.target.types.values()]
    names, by_name = {pod.name for pod in staying}, {each.name: each for each in types}
    leaving = (pod for pod in workers.counted if pod.name not in names)
    nodes = [Node(pod.name, pod.type_name, NodeState.LEAVING) for pod in leaving]
    # A group can start no sooner than its slowest host.
    states = {pod.unit: NodeState.UNSCHEDULED for pod in staying if pod.is_unschedulable}
    states |= {pod.unit: NodeState.STUCK for pod in staying if pod.name in workers.stuck}
    nodes += (
        _node(pod, states.get(pod.unit, NodeState.STARTING), seen) for pod in (head, *staying)
    )
    for old, name in verdict.replacements.items():
        nodes += new_pods(by_name[name], by_name[name].hosts, f"for {old}")
    return Fleet(seen, retries, workers, staying, current, types, nodes)


def _node(pod: Pod, state: NodeState, seen: Seen) -> Node:
    # Coarse, so that the last plan stays good while only time passes.
    age = min((seen.now - pod.created) // 60, OLD_MINUTES)
    if (node := seen.nodes.get(pod.name)) is None:
        return Node(
            pod.name, pod.type_name, state, age_minutes=age, group=pod.group, index=pod.host_index
        )
    return Node(
        pod.name,
        pod.type_name,
        NodeState.JOINED,
        node.total,
        node.available,
        node.labels,
        node.dynamic_labels,
        is_head=pod.is_head,
        busy=not seen.is_idle(pod),
        age_minutes=age,
        group=pod.group,
        index=pod.host_index,
    )


def _as_found(node_type: NodeType, seen: Seen, workers: Workers) -> NodeType:
    """Promise no more than a pod of the type delivered, or its work would start pods for ever."""
    if fault := workers.unavailable.get(node_type.name):
        node_type = replace(node_type, unavailable=fault.message.partition("\n")[0])
    delivered = workers.history.delivered.get(seen.target.hashes[node_type.name])
    if delivered is None:
        return node_type
    total, labels = delivered
    return replace(
        node_type,
        resources={k: min(n, total.get(k, 0)) for k, n in node_type.resources.items()},
        labels={key: labels[key] for key in node_type.labels if key in labels},
    )
