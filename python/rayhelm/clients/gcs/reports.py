"""What an autoscaler tells the GCS."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

from rayhelm.api.demand import Gang, Resources, Shape, Unmet
from rayhelm.clients.gcs import messages_pb2 as pb
from rayhelm.clients.gcs.state import RayNode, RayState

Starting = tuple[str, str, str]
"""A pod's name, its type, and what it waits for."""
Failure = tuple[str, str, float]
"""A type, why its launch failed, and when, in Unix time."""

_MOST_WORKERS = 2**31 - 1


class Verdict(Protocol):
    """What Ray needs to know of a plan."""

    @property
    def infeasible(self) -> Sequence[Unmet]: ...


class NodeGroup(Protocol):
    """What Ray needs to know of a worker type."""

    @property
    def name(self) -> str: ...
    @property
    def resources(self) -> Resources: ...
    @property
    def min_workers(self) -> int: ...
    @property
    def max_workers(self) -> int: ...


def autoscaling_state(
    state: RayState,
    infeasible: Sequence[Unmet],
    starting: Iterable[Starting],
    failures: Iterable[Failure],
) -> pb.AutoscalingState:
    floor = [
        pb.ResourceRequestByCount(request=_request(unmet.demand), count=unmet.count)
        for unmet in infeasible
        if unmet.floor and isinstance(unmet.demand, Shape)
    ]
    return pb.AutoscalingState(
        last_seen_cluster_resource_state_version=state.version,
        infeasible_resource_requests=[_request(shape) for shape in _impossible(state, infeasible)],
        infeasible_gang_resource_requests=[
            _gang_request(unmet.demand) for unmet in infeasible if isinstance(unmet.demand, Gang)
        ],
        infeasible_cluster_resource_constraints=(
            [pb.ClusterResourceConstraint(resource_requests=floor)] if floor else []
        ),
        pending_instances=[
            pb.PendingInstance(instance_id=pod, ray_node_type_name=type_name, details=details)
            for pod, type_name, details in starting
        ],
        failed_instance_requests=[
            pb.FailedInstanceRequest(
                ray_node_type_name=type_name,
                count=1,
                reason=reason,
                start_ts=int(when),
                failed_ts=int(when),
            )
            for type_name, reason, when in failures
        ],
    )


def _impossible(state: RayState, infeasible: Sequence[Unmet]) -> list[Shape]:
    """Return the shapes to warn drivers of; Ray warns of no placement group by itself."""
    culprits = (unmet.culprit or unmet.demand for unmet in infeasible if not unmet.floor)
    shapes = {shape for shape in culprits if isinstance(shape, Shape)}
    # Ray cancels by resources alone, so a wrong label must not cost other tasks their turn.
    possible = {shape.resources for shape in state.demand.tasks if shape not in shapes}
    return sorted(shape for shape in shapes if shape.resources not in possible)


def _request(shape: Shape) -> pb.ResourceRequest:
    selectors = [
        pb.LabelSelector(
            label_constraints=[
                pb.LabelSelectorConstraint(
                    label_key=rule.key,
                    operator=pb.LABEL_OPERATOR_NOT_IN if rule.negated else pb.LABEL_OPERATOR_IN,
                    label_values=rule.values,
                )
                for rule in selector
            ]
        )
        for selector in shape.selectors
    ]
    return pb.ResourceRequest(resources_bundle=dict(shape.resources), label_selectors=selectors)


def _gang_request(gang: Gang) -> pb.GangResourceRequest:
    bundles = [_request(shape) for shape, count in gang.options[0] for _ in range(count)]
    return pb.GangResourceRequest(requests=bundles, details=gang.details)


def cluster_config(
    types: Sequence[NodeGroup], max_workers: int | None, head: RayNode | None
) -> pb.ClusterConfig:
    """Describe the largest cluster. Ray Train refuses a job above it, so the head counts too."""
    slots = _MOST_WORKERS if max_workers is None else min(max_workers, _MOST_WORKERS)
    groups = [
        pb.NodeGroupConfig(
            name=node_type.name,
            resources=_whole(node_type.resources.items()),
            min_count=node_type.min_workers,
            max_count=min(node_type.max_workers, slots),
        )
        for node_type in types
    ]
    most = {} if max_workers is None else _most_resources(groups, slots)
    if head:
        resources = _whole(
            (name, amount)
            for name, amount in head.total.items()
            if not name.startswith("node:") and "_group_" not in name
        )
        groups.append(
            pb.NodeGroupConfig(name=head.type_name, resources=resources, min_count=1, max_count=1)
        )
        most = {name: amount + resources.get(name, 0) for name, amount in most.items()}
    return pb.ClusterConfig(
        node_group_configs=groups,
        max_resources={name: min(amount, 2**63) for name, amount in most.items()},
    )


def _whole(resources: Iterable[tuple[str, float]]) -> dict[str, int]:
    return {name: math.ceil(amount) for name, amount in resources if amount > 0}


def _most_resources(groups: Sequence[pb.NodeGroupConfig], slots: int) -> dict[str, int]:
    """For each resource, its total if the types richest in it took the cluster's slots."""
    most = {}
    for name in {name for group in groups for name in group.resources}:
        sizes = [(group.resources.get(name, 0), group.max_count) for group in groups]
        most[name], left = 0, slots
        for amount, count in sorted(sizes, reverse=True):
            most[name] += amount * min(count, left)
            left -= min(count, left)
    return most
