"""What the operator tells the GCS, as the fields of its messages."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from rayhelm.gcs.messages import LABEL_OPERATOR_IN, LABEL_OPERATOR_NOT_IN
from rayhelm.gcs.state import RayNode, RayState
from rayhelm.planner import Gang, NodeType, Plan, Shape

Fields = dict[str, Any]
Starting = tuple[str, str, str]
"""A pod's name, its type, and what it waits for."""
Failure = tuple[str, str, float]
"""A type, why its launch failed, and when, in Unix time."""

_MOST_WORKERS = 2**31 - 1


def autoscaling_state(
    state: RayState, plan: Plan, starting: Iterable[Starting], failures: Iterable[Failure]
) -> Fields:
    floor = [
        {"request": _request(unmet.demand), "count": unmet.count}
        for unmet in plan.infeasible
        if unmet.floor and isinstance(unmet.demand, Shape)
    ]
    return {
        "last_seen_cluster_resource_state_version": state.version,
        "infeasible_resource_requests": [_request(shape) for shape in _impossible(state, plan)],
        "infeasible_gang_resource_requests": [
            _gang_request(unmet.demand)
            for unmet in plan.infeasible
            if isinstance(unmet.demand, Gang)
        ],
        "infeasible_cluster_resource_constraints": [{"resource_requests": floor}] if floor else [],
        "pending_instances": [
            {"instance_id": pod, "ray_node_type_name": type_name, "details": details}
            for pod, type_name, details in starting
        ],
        "failed_instance_requests": [
            {
                "ray_node_type_name": type_name,
                "count": 1,
                "reason": reason,
                "start_ts": int(when),
                "failed_ts": int(when),
            }
            for type_name, reason, when in failures
        ],
    }


def _impossible(state: RayState, plan: Plan) -> list[Shape]:
    """Return the shapes to warn drivers of; Ray warns of no placement group by itself."""
    culprits = (unmet.culprit or unmet.demand for unmet in plan.infeasible if not unmet.floor)
    shapes = {shape for shape in culprits if isinstance(shape, Shape)}
    # Ray cancels by resources alone, so a wrong label must not cost other tasks their turn.
    possible = {shape.resources for shape in state.demand.tasks if shape not in shapes}
    return sorted(shape for shape in shapes if shape.resources not in possible)


def _request(shape: Shape) -> Fields:
    selectors = [
        {
            "label_constraints": [
                {
                    "label_key": rule.key,
                    "operator": LABEL_OPERATOR_NOT_IN if rule.negated else LABEL_OPERATOR_IN,
                    "label_values": rule.values,
                }
                for rule in selector
            ]
        }
        for selector in shape.selectors
    ]
    return {"resources_bundle": dict(shape.resources), "label_selectors": selectors}


def _gang_request(gang: Gang) -> Fields:
    bundles = [_request(shape) for shape, count in gang.options[0] for _ in range(count)]
    return {"requests": bundles, "details": gang.details}


def cluster_config(
    types: Sequence[NodeType], max_workers: int | None, head: RayNode | None
) -> Fields:
    """Describe the largest cluster. Ray Train refuses a job above it, so the head counts too."""
    slots = _MOST_WORKERS if max_workers is None else min(max_workers, _MOST_WORKERS)
    groups: list[Fields] = [
        {
            "name": node_type.name,
            "resources": _whole(node_type.resources.items()),
            "min_count": node_type.min_workers,
            "max_count": min(node_type.max_workers, slots),
        }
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
            {"name": head.type_name, "resources": resources, "min_count": 1, "max_count": 1}
        )
        most = {name: amount + resources.get(name, 0) for name, amount in most.items()}
    return {
        "node_group_configs": groups,
        "max_resources": {name: min(amount, 2**63) for name, amount in most.items()},
    }


def _whole(resources: Iterable[tuple[str, float]]) -> dict[str, int]:
    return {name: math.ceil(amount) for name, amount in resources if amount > 0}


def _most_resources(groups: Sequence[Fields], slots: int) -> dict[str, int]:
    """For each resource, its total if the types richest in it took the cluster's slots."""
    most = {}
    for name in {name for group in groups for name in group["resources"]}:
        sizes = [(group["resources"].get(name, 0), group["max_count"]) for group in groups]
        most[name], left = 0, slots
        for amount, count in sorted(sizes, reverse=True):
            most[name] += amount * min(count, left)
            left -= min(count, left)
    return most
