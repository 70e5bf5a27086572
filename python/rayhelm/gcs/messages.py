"""The parts of Ray's wire format that rayhelm uses, as protobuf classes.

Only field numbers and types travel, so names need no package, and enums are read as integers.
The tests compare every field with the descriptors of the installed `ray`.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

AUTOSCALER_SERVICE = "ray.rpc.autoscaler.AutoscalerStateService"
KV_SERVICE = "ray.rpc.InternalKVGcsService"
JOB_SERVICE = "ray.rpc.JobInfoGcsService"
ACTOR_SERVICE = "ray.rpc.ActorInfoGcsService"
SERVICE_OF = {
    "GetClusterResourceState": AUTOSCALER_SERVICE,
    "GetClusterStatus": AUTOSCALER_SERVICE,
    "ReportAutoscalingState": AUTOSCALER_SERVICE,
    "ReportClusterConfig": AUTOSCALER_SERVICE,
    "DrainNode": AUTOSCALER_SERVICE,
    "InternalKVGet": KV_SERVICE,
    "GetAllJobInfo": JOB_SERVICE,
    "GetAllActorInfo": ACTOR_SERVICE,
}

LABEL_OPERATOR_IN = 1
LABEL_OPERATOR_NOT_IN = 2
DRAIN_NODE_REASON_IDLE_TERMINATION = 1
ACTOR_PENDING_CREATION = 1
ACTOR_RESTARTING = 3

# A type is a scalar or a message; `*T` is repeated, and `{T` is a map from strings.
FIELDS: dict[str, dict[str, tuple[int, str]]] = {
    "LabelSelectorConstraint": {
        "label_key": (1, "string"),
        "operator": (2, "int32"),
        "label_values": (3, "*string"),
    },
    "LabelSelector": {"label_constraints": (1, "*LabelSelectorConstraint")},
    "AntiAffinityConstraint": {"label_name": (1, "string")},
    "AffinityConstraint": {"label_name": (1, "string")},
    "PlacementConstraint": {
        "anti_affinity": (1, "AntiAffinityConstraint"),
        "affinity": (2, "AffinityConstraint"),
    },
    "ResourceRequest": {
        "resources_bundle": (1, "{double"),
        "placement_constraints": (2, "*PlacementConstraint"),
        "label_selectors": (3, "*LabelSelector"),
    },
    "ResourceRequestByCount": {"request": (1, "ResourceRequest"), "count": (2, "int64")},
    "BundleSelector": {"resource_requests": (1, "*ResourceRequest")},
    "GangResourceRequest": {
        "requests": (1, "*ResourceRequest"),
        "details": (2, "string"),
        "bundle_selectors": (3, "*BundleSelector"),
    },
    "ClusterResourceConstraint": {"resource_requests": (1, "*ResourceRequestByCount")},
    "NodeState": {
        "node_id": (1, "bytes"),
        "instance_id": (2, "string"),
        "ray_node_type_name": (3, "string"),
        "available_resources": (4, "{double"),
        "total_resources": (5, "{double"),
        "dynamic_labels": (6, "{string"),
        "node_state_version": (7, "int64"),
        "status": (8, "int32"),
        "idle_duration_ms": (9, "int64"),
        "node_ip_address": (10, "string"),
        "node_activity": (12, "*string"),
        "labels": (13, "{string"),
    },
    "ClusterResourceState": {
        "cluster_resource_state_version": (1, "int64"),
        "last_seen_autoscaler_state_version": (2, "int64"),
        "node_states": (3, "*NodeState"),
        "pending_resource_requests": (4, "*ResourceRequestByCount"),
        "pending_gang_resource_requests": (5, "*GangResourceRequest"),
        "cluster_resource_constraints": (6, "*ClusterResourceConstraint"),
        "cluster_session_name": (7, "string"),
    },
    # Its one field is left out on purpose: a last-seen version above the GCS's own aborts the GCS.
    "GetClusterResourceStateRequest": {},
    "GetClusterResourceStateReply": {"cluster_resource_state": (1, "ClusterResourceState")},
    "PendingInstance": {
        "ray_node_type_name": (2, "string"),
        "instance_id": (3, "string"),
        "details": (5, "string"),
    },
    "FailedInstanceRequest": {
        "ray_node_type_name": (2, "string"),
        "count": (3, "int32"),
        "reason": (4, "string"),
        "start_ts": (5, "int64"),
        "failed_ts": (6, "int64"),
    },
    "AutoscalingState": {
        "last_seen_cluster_resource_state_version": (1, "int64"),
        "autoscaler_state_version": (2, "int64"),
        "infeasible_resource_requests": (4, "*ResourceRequest"),
        "infeasible_gang_resource_requests": (5, "*GangResourceRequest"),
        "infeasible_cluster_resource_constraints": (6, "*ClusterResourceConstraint"),
        "pending_instances": (7, "*PendingInstance"),
        "failed_instance_requests": (8, "*FailedInstanceRequest"),
    },
    "ReportAutoscalingStateRequest": {"autoscaling_state": (1, "AutoscalingState")},
    "ReportAutoscalingStateReply": {},
    "GetClusterStatusRequest": {},
    "GetClusterStatusReply": {"autoscaling_state": (1, "AutoscalingState")},
    "DrainNodeRequest": {
        "node_id": (1, "bytes"),
        "reason": (2, "int32"),
        "reason_message": (3, "string"),
    },
    "DrainNodeReply": {"is_accepted": (1, "bool"), "rejection_reason_message": (2, "string")},
    "NodeGroupConfig": {
        "resources": (1, "{uint64"),
        "min_count": (2, "uint32"),
        "max_count": (3, "int32"),
        "name": (4, "string"),
    },
    "ClusterConfig": {
        "max_resources": (2, "{uint64"),
        "node_group_configs": (3, "*NodeGroupConfig"),
    },
    "ReportClusterConfigRequest": {"cluster_config": (1, "ClusterConfig")},
    "ReportClusterConfigReply": {},
    "GcsStatus": {"code": (1, "int32"), "message": (2, "string")},
    "InternalKVGetRequest": {"key": (1, "bytes"), "namespace": (2, "bytes")},
    "InternalKVGetReply": {"value": (2, "bytes")},
    "JobConfig": {"ray_namespace": (5, "string")},
    "JobTableData": {"is_dead": (2, "bool"), "config": (6, "JobConfig")},
    "GetAllJobInfoRequest": {
        "skip_submission_job_info_field": (3, "bool"),
        "skip_is_running_tasks_field": (4, "bool"),
    },
    "GetAllJobInfoReply": {"status": (1, "GcsStatus"), "job_info_list": (2, "*JobTableData")},
    "Address": {"node_id": (1, "bytes")},
    "ActorTableData": {"address": (9, "Address"), "required_resources": (28, "{double")},
    "Filters": {"state": (3, "int32")},
    "GetAllActorInfoRequest": {"filters": (3, "Filters")},
    "GetAllActorInfoReply": {"actor_table_data": (2, "*ActorTableData")},
}

_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: descriptor_pb2.DescriptorProto, name: str, number: int, kind: str) -> None:
    label = _Field.LABEL_REPEATED if kind[0] in "*{" else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=number, label=label)
    element = kind.lstrip("*{")
    if kind[0] == "{":
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, element)
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{message.name}.{entry.name}"
    elif element in FIELDS:
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{element}"
    else:
        field.type = _Field.Type.Value(f"TYPE_{element.upper()}")


def _build_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="rayhelm/gcs.proto", syntax="proto3")
    for message_name, fields in FIELDS.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            _add_field(message, name, number, kind)
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))


MESSAGES = _build_classes()
