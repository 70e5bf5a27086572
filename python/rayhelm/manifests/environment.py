"""The environment of the Ray container."""

import json

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.api.serve import HAPROXY_VARIABLE
from rayhelm.api.template import literal_env
from rayhelm.in_pod.supervisor.notes import IMAGE_VARIABLE
from rayhelm.manifests import tls
from rayhelm.manifests.gcs_volume import QUICK_RECONNECT, store_variables
from rayhelm.manifests.group import Host
from rayhelm.manifests.parts import from_field
from rayhelm.manifests.tpu import tpu_variables

# Time enough for a new head to be scheduled and to pull its image.
_RECONNECT_SECONDS = "600"
# A RayService's workers go on without their head until the operator removes them.
_HEADLESS_SECONDS = str(14 * 24 * 3600)
# Ray fails a job whose driver has waited 15 minutes for a node, and has no word for "never".
_JOB_START_SECONDS = str(10 * 365 * 24 * 3600)
# Ten seconds in all, as by Ray's defaults. A user who sets one of the two gets neither.
LOCAL_RETRIES = {
    "RAY_raylet_client_connect_timeout_milliseconds": "50",
    "RAY_raylet_client_num_connect_attempts": "200",
}
# A call to a dead machine, such as a running task, fails only when its connection's keepalive does.
# By Ray's defaults that takes 7 minutes. Ray's servers hang up on pings within a minute, and
# Kubernetes waits at least 40 s for a node.
_KEEPALIVE = {
    "RAY_grpc_client_keepalive_time_ms": "61000",
    "RAY_grpc_client_keepalive_timeout_ms": "40000",
}


def environment(
    cluster: Cluster,
    pod_type: ResolvedType,
    session: str,
    head_address: str,
    host: Host | None = None,
) -> list[Json]:
    """Return what the operator relies on, then defaults, then the user's variables.

    The user's come last, so that they can refer to ours with `$(NAME)`.
    """
    fixed = _fixed(cluster, pod_type, session, head_address, host)
    fixed_names = {variable["name"] for variable in fixed}
    own = [v for v in pod_type.container.get("env", []) if v["name"] not in fixed_names]
    own_names = {variable["name"] for variable in own}
    defaults = [*literal_env(_defaults(cluster, pod_type)), *tpu_variables(cluster, pod_type, host)]
    return [*fixed, *(v for v in defaults if v["name"] not in own_names), *own]


def _fixed(
    cluster: Cluster, pod_type: ResolvedType, session: str, head_address: str, host: Host | None
) -> list[Json]:
    resources = {name: int(amount) for name, amount in pod_type.ray_resources.items()}
    texts = {
        "RAY_NODE_TYPE_NAME": pod_type.name,
        "RAY_OVERRIDE_RESOURCES": json.dumps(resources, sort_keys=True),
        "RAY_AUTH_MODE": "token" if cluster.token_secret else "disabled",
        "RAY_enable_autoscaler_v2": "1",
        IMAGE_VARIABLE: pod_type.image,
    }
    references = [from_field("RAY_CLOUD_INSTANCE_ID", "metadata.name")]
    if ray_labels := pod_type.ray_labels | (host.labels(pod_type) if host else {}):
        texts["RAY_OVERRIDE_LABELS"] = json.dumps(ray_labels, sort_keys=True)
    if host:
        texts |= host.variables(cluster, pod_type)
    if cluster.spec.serving:
        # An image or a ConfigMap may turn it on, and requests would then bypass our hook.
        texts[HAPROXY_VARIABLE] = "0"
    if cluster.tls:
        texts |= tls.VARIABLES
    if cluster.token_secret:
        references.append(_from_secret("RAY_AUTH_TOKEN", *cluster.token_secret))
    if not pod_type.is_head:
        texts["RAY_HEAD_IP"] = head_address
        return [*literal_env(texts), *references]
    references.append(from_field("RAY_HEAD_IP", "status.podIP"))
    if cluster.volume:
        texts |= store_variables(cluster, session)
    if redis := cluster.spec.fault_tolerance.redis:
        texts |= {"RAY_REDIS_ADDRESS": redis.address, "RAY_external_storage_namespace": session}
        if redis.username:
            texts["REDIS_USERNAME"] = redis.username
        if secret := redis.password_secret:
            references.append(_from_secret("REDIS_PASSWORD", secret.name, secret.key))
    return [*literal_env(texts), *references]


def _defaults(cluster: Cluster, pod_type: ResolvedType) -> dict[str, str]:
    # Images of one Ray and one Python minor work together.
    defaults = {"RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor"}
    defaults |= _KEEPALIVE
    # The dashboard agent that took the job reads it: the head's, or on older Ray any node's.
    defaults["RAY_JOB_START_TIMEOUT_SECONDS"] = _JOB_START_SECONDS
    # A raylet often dials its own object store a moment too soon, and would then sleep a second.
    if not {each["name"] for each in pod_type.container.get("env", [])} & LOCAL_RETRIES.keys():
        defaults |= LOCAL_RETRIES
    if pod_type.spare_workers:
        # One process for each CPU, since starting it is all that a task on a spare would wait for.
        defaults["RAY_enable_worker_prestart"] = "1"
    if cluster.spec.usage_stats:
        defaults["RAY_USAGE_STATS_ENABLED"] = "1"
    else:
        defaults |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "disabled"}
    if pod_type.is_head:
        defaults["RAY_gcs_pull_resource_loads_period_milliseconds"] = str(cluster.demand_period_ms)
        # The client proxy forks for each client, and gRPC's fork handlers at times abort the child.
        defaults["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    elif cluster.keeps_state:
        defaults["RAY_gcs_rpc_server_reconnect_timeout_s"] = _RECONNECT_SECONDS
        defaults |= QUICK_RECONNECT if cluster.volume else {}
    if cluster.spec.serving and not pod_type.is_head:
        defaults["RAY_gcs_rpc_server_reconnect_timeout_s"] = _HEADLESS_SECONDS
    return defaults


def _from_secret(name: str, secret: str, key: str) -> Json:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
