"""What `faultTolerance.volume` adds: a claim, and the head's store on it."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json, overlay
from rayhelm.api.model import GcsVolume
from rayhelm.manifests.identity import Owner

_VOLUME = "rayhelm-gcs"
# Any group would do, and the official image's user is in this one already.
_GROUP = 100
# By Ray's default, a worker would look for the next head only every 2 s.
QUICK_RECONNECT = {"RAY_gcs_grpc_max_reconnect_backoff_ms": "500"}


def gcs_claim(volume: GcsVolume, owner: Owner) -> Json:
    # Many drivers lack ReadWriteOncePod. On one node, the head's lock does its work.
    spec = {"accessModes": ["ReadWriteOnce"], **size_request(volume)}
    if volume.storage_class_name is not None:
        spec["storageClassName"] = volume.storage_class_name
    metadata = {"name": labels.gcs_claim_name(owner.name), **owner.metadata()}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def size_request(volume: GcsVolume) -> Json:
    return {"resources": {"requests": {"storage": volume.size}}}


def store_variables(cluster: Cluster, session: str) -> dict[str, str]:
    return {"RAY_gcs_storage": "rocksdb", "RAY_gcs_storage_path": _store_path(cluster, session)}


def mount_gcs_claim(cluster: Cluster, spec: Json) -> None:
    source = {"claimName": labels.gcs_claim_name(cluster.name)}
    spec["volumes"].append({"name": _VOLUME, "persistentVolumeClaim": source})
    spec["containers"][0]["volumeMounts"].append({"name": _VOLUME, "mountPath": _root(cluster)})


def with_volume_group(pod: Json) -> Json:
    """A new disk is root's alone, unless the pod has an `fsGroup`. The user's own wins."""
    if all(each["name"] != _VOLUME for each in pod["spec"].get("volumes", [])):
        return pod
    return overlay({"spec": {"securityContext": {"fsGroup": _GROUP}}}, pod)


def _root(cluster: Cluster) -> str:
    return f"/mnt/{labels.gcs_claim_name(cluster.name)}"


def _store_path(cluster: Cluster, session: str) -> str:
    """The supervisor reads the claim's name from it."""
    return f"{_root(cluster)}/sessions/{session}"
