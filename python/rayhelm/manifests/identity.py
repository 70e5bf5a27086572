"""Whose an object is, what it was made from, and which head it can join."""

import hashlib
import json
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json, overlay


@dataclass(frozen=True)
class Owner:
    """The RayCluster or RayService that objects are made for. It has no uid before it exists."""

    name: str
    namespace: str
    uid: str = ""
    release: str | None = None
    kind: str = labels.KIND

    def metadata(self) -> Json:
        own_labels = {labels.CLUSTER: self.name, labels.MANAGED_BY: labels.MANAGER}
        if self.release:
            own_labels[labels.RELEASE] = self.release
        if self.kind == labels.SERVICE_KIND:
            own_labels[labels.SERVICE] = self.name
        metadata: Json = {"namespace": self.namespace, "labels": own_labels}
        if self.uid:
            # No blockOwnerDeletion: it would need a right on rayclusters/finalizers.
            metadata["ownerReferences"] = [{**self.reference(), "controller": True}]
        return metadata

    def reference(self) -> Json:
        return {
            "apiVersion": labels.API_VERSION,
            "kind": self.kind,
            "name": self.name,
            "uid": self.uid,
        }


def template_hash(cluster: Cluster, pod_type: ResolvedType) -> str:
    """Digest what the user asked of a pod, not what we built: a new operator restarts nothing.

    Labels and annotations are left out where they can be patched onto a running pod.
    """
    return _hash(cluster, pod_type, _fixed_metadata(pod_type))


def released_hash(cluster: Cluster, pod_type: ResolvedType) -> str:
    """The digest as 0.1.0 makes it, with `podConfig.metadata`. Pods carry this one."""
    return _hash(cluster, pod_type, overlay(pod_type.config_metadata, _fixed_metadata(pod_type)))


def _fixed_metadata(pod_type: ResolvedType) -> Json:
    annotations = pod_type.pod["metadata"].get("annotations", {})
    fixed = {k: v for k, v in annotations.items() if k.startswith(labels.APPARMOR_PREFIX)}
    return {"annotations": fixed} if fixed else {}


def _hash(cluster: Cluster, pod_type: ResolvedType, metadata: Json) -> str:
    """Empty settings are left out, so that adding one changes no existing digest."""
    # These follow from the pod, and 0.1.0 did not count them.
    found = pod_type.found_accelerators
    resources = {"GPU": 0.0} | {k: n for k, n in pod_type.ray_resources.items() if k not in found}
    redis, serving = cluster.spec.fault_tolerance.redis, cluster.spec.serving
    settings = {
        "type": pod_type.name,
        "pod": {**pod_type.pod, "metadata": metadata},
        "resources": resources,
        "labels": pod_type.ray_labels,
        "params": {} if pod_type.start_commands else pod_type.ray_start_params,
        "setup": pod_type.setup_commands,
        "start": pod_type.start_commands,
        "hosts": pod_type.hosts > 1 and pod_type.hosts,
        "topologyKey": pod_type.topology_key,
        "queue": pod_type.queue,
        "token": cluster.token_secret,
        "restricted": cluster.spec.restricted,
        "usageStats": cluster.spec.usage_stats,
        "redis": redis and redis.model_dump(exclude_none=True),
        "serving": serving
        and serving.model_dump(exclude={"capacity_percent"}, exclude_defaults=True),
    }
    return digest({key: value for key, value in settings.items() if value})


def session_of(cluster: Cluster, owner: Owner, head_id: str) -> str:
    """Name the state that a head serves. Only workers of the same session can join it.

    With Redis it is also the storage namespace: it outlives a head, but neither the RayCluster
    nor a change of Ray.
    """
    redis = cluster.spec.fault_tolerance.redis
    if not redis:
        return head_id
    joined_by = [cluster.head.image, cluster.token_secret, cluster.ports.gcs, redis.address]
    return f"{owner.uid}-{digest(joined_by)}"


def next_session(cluster: Cluster, owner: Owner, last: str, generation: int) -> str:
    """With Redis, name the state that the next head takes over, after the session `last`.

    The generation keeps a return to an earlier image from finding that image's state again.
    """
    first = session_of(cluster, owner, head_id="")
    if not first or not last:
        return first
    return last if last.startswith(first) else f"{first}-{generation}"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
