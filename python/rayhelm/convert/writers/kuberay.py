"""A `ray.io/v1` RayCluster of the same capacity, for KubeRay 1.7."""

import json
import re

from rayhelm.api import kueue
from rayhelm.api.cluster import DEFAULT_IDLE_MINUTES, Cluster, ResolvedType
from rayhelm.api.images import FIRST_RAY_WITH_AUTH, Image, version_text
from rayhelm.api.labels import kebab
from rayhelm.api.merge import Json
from rayhelm.api.model import DEFAULT_HEAD_TYPE
from rayhelm.convert.draft import Draft
from rayhelm.convert.kuberay_labels import HEAD_GROUP, follow_kuberays_labels
from rayhelm.convert.kuberay_rocksdb import rocksdb_options
from rayhelm.convert.kuberay_script import CARRIED, MOST, RAY_PORTS, TOKEN_KEY, derived_resources
from rayhelm.convert.kueue import shared_queue, write_queue
from rayhelm.convert.writers.kuberay_group import write_group
from rayhelm.convert.writers.kuberay_service import carried_serve_keys
from rayhelm.convert.writers.raycluster import metadata_of
from rayhelm.manifests import Owner, head_service

_CANNOT = {
    "maxWorkers": "KubeRay has no limit for a whole cluster, only the groups' own.",
    "upscalingSpeed": "KubeRay has no speed, only the mode Conservative, which is a speed of 1.",
    "unschedulableTimeoutMinutes": "KubeRay has no such timeout.",
    "queueTimeoutMinutes": "KubeRay has no such timeout.",
    "joinTimeoutMinutes": "KubeRay has no such timeout.",
    "upgrade": "KubeRay cannot wait until a pod is idle to replace it.",
    "restricted": "KubeRay has no such switch: give its pods a securityContext.",
    "usageStats": "KubeRay has no such switch: Ray's own default holds.",
    "sleepAfterMinutes": "KubeRay's cluster does not sleep: its head stays.",
    "schedules": "KubeRay has no schedules: only each group's own minimum holds.",
    "maxCost": "KubeRay has no limit on cost, only the groups' own on their size.",
    "maxConcurrentRuns": "KubeRay has no queue: a cluster starts every job that it is sent.",
    "history": "KubeRay keeps a RayJob until somebody deletes it.",
    "packages": "KubeRay installs no packages: add them to the image, or to each `runtime_env`.",
    "storage": "KubeRay keeps no logs or folders: add a log shipper to its pods.",
    "downsize": "KubeRay has no such switch: it never replaces a worker by cheaper ones.",
}
_TLS = (
    "KubeRay needs cert-manager and its feature gate RayClusterMTLS for this. It always makes an "
    "authority of its own, and sets the certificates' lifetime."
)
_AFTER_THE_JOB = (
    "Each run of a job now gets a cluster of its own, which KubeRay deletes this long after it. "
    "No cluster stands for other work."
)


def write_kuberay(draft: Draft, *, for_jobs: bool = False) -> Json:
    """`for_jobs` is whether KubeRay makes the cluster anew for each run of a job."""
    values, resolved = draft.values, draft.resolved()
    groups = {resolved.head.name: HEAD_GROUP, **{x: _group_name(x) for x in resolved.workers}}
    follow_kuberays_labels(draft, groups)
    cluster = draft.resolved()
    settings = values.picked(_CANNOT)
    if for_jobs and settings.pop("sleepAfterMinutes", None):
        values.note("sleepAfterMinutes", _AFTER_THE_JOB)
    for key in settings:
        values.note(key, _CANNOT[key])
    if serve_settings := carried_serve_keys(values.section("serve")):
        settings["serve"] = serve_settings
    values.report.note(
        "KubeRay's autoscaler knows no costs, so it may choose other types for the same work. "
        "Its Service is <cluster>-head-svc, and it adds a sidecar of 500m and 512Mi to the head."
    )
    spec, variables = _access(draft, cluster)
    spec["enableInTreeAutoscaling"] = True
    spec["autoscalerOptions"] = {"idleTimeoutSeconds": _seconds(_idle_seconds(cluster))}
    if cluster.spec.upscaling_speed is not None and cluster.spec.upscaling_speed <= 1:
        spec["autoscalerOptions"]["upscalingMode"] = "Conservative"
    if cluster.tls:
        spec["tlsOptions"] = {"enabled": True}
        values.note("tls", _TLS)
        settings |= {} if cluster.spec.tls is True else values.picked(["tls"])
    if cluster.spec.suspend:
        spec["suspend"] = True
    head, head_kept = _group(draft, cluster, cluster.head, variables)
    if cluster.head.name != DEFAULT_HEAD_TYPE:
        head_kept["name"] = cluster.head.name
    spec["headGroupSpec"] = _service(cluster, head) | head
    spec["workerGroupSpecs"] = []
    groups_kept: Json = {}
    for worker in cluster.workers.values():
        if not worker.max_workers and worker.name not in draft.pod_types:
            continue
        group, kept = _group(draft, cluster, worker, variables)
        name = groups[worker.name]
        if name != worker.name or worker.name == cluster.head.name:
            kept["name"] = worker.name
        least = _least(draft, worker, kept, for_jobs=for_jobs)
        scaling = _scaling(cluster, worker, least)
        spec["workerGroupSpecs"].append({"groupName": name, **scaling, **group})
        groups_kept |= {name: kept} if kept else {}
    metadata = metadata_of(draft)
    write_queue(draft, cluster, metadata)
    parts = {"cluster": settings, "head": head_kept, "groups": groups_kept}
    if cluster.spec.idle_timeout_minutes is None:
        parts["unset"] = {"idleTimeoutMinutes": DEFAULT_IDLE_MINUTES}
    if carried := {key: part for key, part in parts.items() if part}:
        metadata["annotations"] = {**metadata.get("annotations", {}), CARRIED: json.dumps(carried)}
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}


def _group_name(type_name: str) -> str:
    """KubeRay puts it in the pods' names."""
    return type_name if re.fullmatch(r"[a-z0-9-]+", type_name) else kebab(type_name)


def _least(draft: Draft, worker: ResolvedType, kept: Json, *, for_jobs: bool) -> int:
    if not worker.spare_workers:
        return worker.min_workers
    own = draft.pod_types.get(worker.name, draft.values.blank())
    layer = own if "spareWorkers" in own else draft.values.section("podDefaults")
    if for_jobs:
        layer.note("spareWorkers", "KubeRay keeps no spares, so they are the group's minimum.")
        return max(worker.min_workers, min(worker.spare_workers, worker.max_workers))
    layer.note("spareWorkers", "KubeRay keeps no spares. Raise minReplicas for workers at hand.")
    kept["spareWorkers"] = worker.spare_workers
    return worker.min_workers


def _group(
    draft: Draft, cluster: Cluster, pod_type: ResolvedType, variables: list[Json]
) -> tuple[Json, Json]:
    group, kept = write_group(cluster, pod_type, variables)
    own = draft.pod_types.get(pod_type.name, draft.values.blank())
    layers = [draft.values.section("podDefaults"), own]
    for layer in layers:
        for key in ("setupCommands", "workerSetupCommands"):
            if key in layer and "commands" in kept:
                kept.setdefault("setup", {})[key] = layer[key]
        if "cost" in layer:
            layer.note("cost", "KubeRay has no cost.")
            kept |= {} if pod_type.is_head else {"cost": pod_type.cost}
        if "topologyKey" in layer and pod_type.topology_key:
            layer.note("topologyKey", "KubeRay has no such key: give the pods an affinity.")
            kept["topologyKey"] = pod_type.topology_key
    if pod_type.queue and not shared_queue(cluster):
        labels = group["template"].setdefault("metadata", {}).setdefault("labels", {})
        labels[kueue.QUEUE] = pod_type.queue
    derived = derived_resources(pod_type.size)
    if stated := [k for k, n in own.get("rayResources", {}).items() if derived.get(k) == n]:
        kept["stated"] = stated
    if "commands" in kept:
        message = "KubeRay has no setup or start commands: they are now the container's `args`."
        own.report.note(message, own.place)
    return group, kept


def _scaling(cluster: Cluster, worker: ResolvedType, least: int) -> Json:
    least = min(least // worker.hosts, MOST)
    scaling = {
        "replicas": least,
        "minReplicas": least,
        "maxReplicas": min(worker.max_workers // worker.hosts, MOST),
    }
    if worker.hosts > 1:
        scaling["numOfHosts"] = worker.hosts
    is_only_set_here = cluster.spec.idle_timeout_minutes is None and not worker.goes_when_deserted
    if is_only_set_here or worker.idle_seconds != _idle_seconds(cluster):
        scaling["idleTimeoutSeconds"] = _seconds(worker.idle_seconds)
    if worker.priority:
        scaling["priority"] = worker.priority
    return scaling


def _idle_seconds(cluster: Cluster) -> float:
    minutes = cluster.spec.idle_timeout_minutes
    return 60 * (DEFAULT_IDLE_MINUTES if minutes is None else minutes)


def _seconds(seconds: float) -> int:
    return min(round(seconds), MOST)


def _service(cluster: Cluster, head: Json) -> Json:
    listed = head["template"]["spec"]["containers"][0].get("ports", [])
    given = [port.get("containerPort") for port in listed] or RAY_PORTS
    names = {port.get("name") for port in listed}
    ports = [
        port | ({"name": f"port-{port['port']}"} if port["name"] in names else {})
        for port in head_service(cluster, Owner(cluster.name, ""))["spec"]["ports"]
        if port["port"] not in given
    ]
    settings = cluster.spec.head_service
    service: Json = (
        {"metadata": {"annotations": settings.annotations}} if settings.annotations else {}
    )
    service |= {"spec": {"ports": ports}} if ports else {}
    keys: Json = {} if settings.type == "ClusterIP" else {"serviceType": settings.type}
    return keys | ({"headService": service} if service else {})


def _access(draft: Draft, cluster: Cluster) -> tuple[Json, list[Json]]:
    """Return the keys for the token and the GCS's state, and the variables that each pod needs."""
    spec: Json = {}
    variables: list[Json] = []
    image, auth = Image.parse(cluster.head.image), cluster.spec.auth
    if version := image.ray if image else None:
        spec["rayVersion"] = version_text((*version, 0)[:3])
    if not auth.enabled:
        variables.append({"name": "RAY_AUTH_MODE", "value": "disabled"})
    elif auth.existing_secret and auth.existing_secret_key != TOKEN_KEY:
        secret = {"name": auth.existing_secret, "key": auth.existing_secret_key}
        variables.append({"name": "RAY_AUTH_MODE", "value": "token"})
        variables.append({"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": secret}})
    elif version and version < FIRST_RAY_WITH_AUTH:
        draft.values.note("auth", f"Ray {version_text(version)} has no token authentication.")
    else:
        spec["authOptions"] = {"mode": "token", "secretName": auth.existing_secret}
        if not version:
            spec["rayVersion"] = version_text((*FIRST_RAY_WITH_AUTH, 0))
            message = "KubeRay's token needs a rayVersion, and the tag names none. Correct it."
            draft.values.note("image", message)
    if auth.allow_unauthenticated_exposure:
        draft.values["auth"].note("allowUnauthenticatedExposure", "KubeRay has no such check.")
    if cluster.volume:
        spec["gcsFaultToleranceOptions"] = rocksdb_options(cluster.volume, draft.values)
    if redis := cluster.spec.fault_tolerance.redis:
        options: Json = {"redisAddress": redis.address}
        spec["gcsFaultToleranceOptions"] = options
        if redis.username:
            options["redisUsername"] = {"value": redis.username}
        if redis.password_secret:
            reference = {"secretKeyRef": redis.password_secret.model_dump()}
            options["redisPassword"] = {"valueFrom": reference}
    return spec, variables
