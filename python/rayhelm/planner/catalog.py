"""What a new pod of each type will offer to Ray."""

from collections.abc import Iterable
from dataclasses import replace

from rayhelm.api import tpu
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.demand import Labels, Resources, Shape
from rayhelm.api.labels import HOST_GROUP, HOST_INDEX, HOSTS
from rayhelm.planner.model import Node, NodeState, NodeType

NODE_GROUP_LABEL = "ray.io/node-group"
NODE_ID_LABEL = "ray.io/node-id"
ACCELERATOR_LABEL = "ray.io/accelerator-type"
ACCELERATOR_PREFIX = "accelerator_type:"
IMPLICIT_PREFIX = "node:__internal_implicit_resource_"
"""Every node has one of each resource so named."""
ACCELERATORS = ("GPU", "TPU", "HPU", "NPU", "neuron_cores")


def node_types(cluster: Cluster) -> list[NodeType]:
    return list(map(_node_type, cluster.workers.values()))


def _node_type(worker: ResolvedType) -> NodeType:
    resources = {name: n for name, n in worker.ray_resources.items() if n > 0}
    found = worker.tpu_slice
    labels = (found.ray_labels if found else {}) | worker.ray_labels
    first_host = {found.head_resource: 1.0} if found else {}
    single = NodeType(
        name=worker.name,
        resources=first_host | resources,
        labels=({tpu.WORKER_LABEL: "0"} if found else {}) | labels,
        cost=worker.cost,
        priority=worker.priority,
        min_workers=worker.min_workers,
        max_workers=worker.max_workers,
        spare_workers=worker.spare_workers,
    )
    if worker.hosts == 1:
        return single
    return replace(
        single,
        resources=resources,
        labels=labels | {HOSTS: str(worker.hosts)},
        hosts=worker.hosts,
        first_host=first_host,
        group_labels=(HOST_GROUP, tpu.SLICE_LABEL) if worker.tpu_chips else (HOST_GROUP,),
        index_labels=(HOST_INDEX, tpu.WORKER_LABEL) if worker.tpu_chips else (HOST_INDEX,),
    )


def new_pods(node_type: NodeType, count: int, prefix: str) -> list[Node]:
    """Pods that are about to be launched. A prefix of `~` sorts them after the real ones."""
    stem, hosts = f"{prefix}-{node_type.name}", node_type.hosts
    return [
        Node(
            f"{stem}-{n:09}",
            node_type.name,
            NodeState.STARTING,
            group=f"{stem}-{n // hosts}" if hosts > 1 else "",
            index=n % hosts,
        )
        for n in range(count)
    ]


def as_host(node: Node, node_type: NodeType) -> Node:
    """Give a host that has not joined what it will have."""
    total = {**(node_type.first_host if node.index == 0 else {}), **node_type.resources}
    labels = {
        **node_type.labels,
        **dict.fromkeys(node_type.group_labels, node.group),
        **dict.fromkeys(node_type.index_labels, str(node.index)),
    }
    return replace(node, total=total, available=total, labels=labels)


def as_ray_sees(types: Iterable[NodeType], nodes: Iterable[Node]) -> dict[str, NodeType]:
    """Add what Ray gives a node by itself, as far as it can be known or has been seen."""
    samples: dict[str, Node] = {}
    for node in nodes:
        if node.state is NodeState.JOINED and not node.is_head:
            known = samples.setdefault(node.type_name, node)
            samples[node.type_name] = node if node.name < known.name else known
    ordered = sorted(types, key=lambda node_type: node_type.name)
    return {each.name: _completed(each, samples.get(each.name)) for each in ordered}


def _completed(node_type: NodeType, sample: Node | None) -> NodeType:
    resources, labels = dict(node_type.resources), dict(node_type.labels)
    labels.setdefault(NODE_GROUP_LABEL, node_type.name)
    for name, amount in sample.total.items() if sample else ():
        if name.startswith(ACCELERATOR_PREFIX) or name == "object_store_memory":
            resources.setdefault(name, amount)
    # Ray names a detected accelerator both ways, so declaring either is enough.
    for name in sorted(resources):
        if name.startswith(ACCELERATOR_PREFIX):
            labels.setdefault(ACCELERATOR_LABEL, name.removeprefix(ACCELERATOR_PREFIX))
    if ACCELERATOR_LABEL in labels:
        resources.setdefault(ACCELERATOR_PREFIX + labels[ACCELERATOR_LABEL], 1.0)
    return replace(node_type, resources=resources, labels=labels)


def selector_index(shape: Shape, labels: Labels) -> int | None:
    """Return the first of the shape's selectors that the labels meet, or None."""
    for index, selector in enumerate(shape.selectors or ((),)):
        if all(rule.matches(labels) for rule in selector):
            return index
    return None


def amount_of(resources: Resources, name: str) -> float:
    return resources.get(name, 1.0 if name.startswith(IMPLICIT_PREFIX) else 0.0)


def could_hold(shape: Shape, resources: Resources, labels: Labels) -> bool:
    """Whether an empty node would hold one, to the four decimals that Ray counts."""
    enough = all(round(n - amount_of(resources, name), 4) <= 0 for name, n in shape.resources)
    return enough and selector_index(shape, labels) is not None


def labels_of(node: Node) -> Labels:
    return {NODE_GROUP_LABEL: node.type_name, **node.labels}
