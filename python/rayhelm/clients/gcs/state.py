"""Ray's view of its nodes and demand, read from the GCS's reply."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from rayhelm.api.demand import Demand, Gang, LabelRule, Shape
from rayhelm.clients.gcs import messages_pb2 as pb

HEAD_RESOURCE = "node:__internal_head__"
_BUNDLE_RESOURCE = re.compile(r"_group_(\d+_)?[0-9a-f]{36}$")


class RayNodeStatus(Enum):
    RUNNING = 1
    DEAD = 2
    IDLE = 3
    DRAINING = 4


# A status that a later Ray adds reads as RUNNING, which never gets a pod removed.
_STATUS_BY_NUMBER = {status.value: status for status in RayNodeStatus}


@dataclass(frozen=True, slots=True)
class RayNode:
    node_id: str
    """In hexadecimal."""
    pod_name: str
    type_name: str
    ip: str
    is_head: bool
    """False for a dead head too: Ray gives no resources for the dead."""
    status: RayNodeStatus
    idle_seconds: float = field(default=0.0, compare=False)
    activity: tuple[str, ...] = ()
    total: Mapping[str, float] = field(default_factory=dict)
    available: Mapping[str, float] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    dynamic_labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RayState:
    """Two states are equal when only time has passed between them."""

    nodes: tuple[RayNode, ...] = ()
    demand: Demand = field(default_factory=Demand)
    session: str = ""
    version: int = field(default=0, compare=False)
    last_report_version: int = field(default=0, compare=False)


class StateReader:
    """Reads replies, converting again only the nodes that changed since the last one."""

    def __init__(self) -> None:
        self._known: dict[bytes, RayNode] = {}

    def read(self, message: pb.ClusterResourceState) -> RayState:
        known: dict[bytes, RayNode] = {}
        for entry in message.node_states:
            idle_ms = entry.idle_duration_ms
            entry.idle_duration_ms = entry.node_state_version = 0
            content = entry.SerializeToString(deterministic=True)
            node = self._known.get(content) or _node(entry)
            known[content] = _idle_for(node, idle_ms / 1000) if idle_ms else node
        self._known = known
        return RayState(
            nodes=tuple(sorted(known.values(), key=lambda node: node.node_id)),
            demand=_demand(message),
            session=message.cluster_session_name,
            version=message.cluster_resource_state_version,
            last_report_version=message.last_seen_autoscaler_state_version,
        )


def _node(entry: pb.NodeState) -> RayNode:
    total = dict(entry.total_resources)
    return RayNode(
        node_id=entry.node_id.hex(),
        pod_name=entry.instance_id,
        type_name=entry.ray_node_type_name,
        ip=entry.node_ip_address,
        is_head=HEAD_RESOURCE in total,
        status=_STATUS_BY_NUMBER.get(entry.status, RayNodeStatus.RUNNING),
        activity=tuple(sorted(entry.node_activity)),
        total=total,
        available=dict(entry.available_resources),
        labels=dict(entry.labels),
        dynamic_labels=dict(entry.dynamic_labels),
    )


def _idle_for(node: RayNode, seconds: float) -> RayNode:
    # `dataclasses.replace` takes twice as long, for every idle node on every poll.
    return RayNode(
        node.node_id,
        node.pod_name,
        node.type_name,
        node.ip,
        node.is_head,
        node.status,
        seconds,
        node.activity,
        node.total,
        node.available,
        node.labels,
        node.dynamic_labels,
    )


def _demand(message: pb.ClusterResourceState) -> Demand:
    gangs = (_gang(request) for request in message.pending_gang_resource_requests)
    floors = message.cluster_resource_constraints
    return Demand(
        tasks=_counts(message.pending_resource_requests),
        gangs=tuple(sorted(gang for gang in gangs if gang.options)),
        floor=_counts(entry for floor in floors for entry in floor.resource_requests),
    )


def _counts(entries: Iterable[pb.ResourceRequestByCount]) -> dict[Shape, int]:
    counts: Counter[Shape] = Counter()
    for entry in entries:
        # Work inside a placement group waits for its bundles, which no new pod would add to.
        if entry.count > 0 and not any(
            map(_BUNDLE_RESOURCE.search, entry.request.resources_bundle)
        ):
            counts[_shape(entry.request)] += entry.count
    return dict(counts)


def _gang(request: pb.GangResourceRequest) -> Gang:
    selectors = request.bundle_selectors
    options = list(map(_bundles, selectors)) or [list(map(_shape, request.requests))]
    # Ray has one strategy for such a label: all bundles within one value of it.
    locality = selectors[0].locality_requirement.locality_constraint.label_name if selectors else ""
    return Gang.of(*filter(None, options), details=request.details, locality=locality)


def _bundles(option: pb.BundleSelector) -> list[Shape]:
    shapes = map(_shape, option.resource_requests)
    # Set while some of the group's bundles are placed: the others must go where those are.
    if rules := tuple(map(_rule, option.locality_requirement.label_selector.label_constraints)):
        return [shape.restricted(rules) for shape in shapes]
    return list(shapes)


def _shape(request: pb.ResourceRequest) -> Shape:
    affinity = anti_affinity = ""
    for constraint in request.placement_constraints:
        affinity = constraint.affinity.label_name or affinity
        anti_affinity = constraint.anti_affinity.label_name or anti_affinity
    selectors = (map(_rule, selector.label_constraints) for selector in request.label_selectors)
    return Shape.of(request.resources_bundle, selectors, affinity, anti_affinity)


def _rule(constraint: pb.LabelSelectorConstraint) -> LabelRule:
    negated = constraint.operator == pb.LABEL_OPERATOR_NOT_IN
    return LabelRule(constraint.label_key, tuple(sorted(constraint.label_values)), negated)
