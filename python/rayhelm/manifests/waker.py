"""The pod that stands behind a sleeping cluster's head Service."""

import copy
from functools import cache
from importlib.resources import files

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.manifests.head_service import head_service
from rayhelm.manifests.identity import Owner, digest
from rayhelm.manifests.pod import START_COMMAND, HeadLink, ray_pod

CONTROL_PORT = 52366
EVICTABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# What lets the head's image run. What chooses a node is left out, so that it holds none.
_POD_KEYS = ("imagePullSecrets", "securityContext", "serviceAccount", "serviceAccountName")
_CONTAINER_KEYS = ("image", "imagePullPolicy", "securityContext")
_PLATFORM = ("kubernetes.io/os", "kubernetes.io/arch")
_SIZE = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}}


def waker_pod(cluster: Cluster, owner: Owner, waker_id: str) -> Json:
    spec = _waker_spec(cluster)
    metadata = owner.metadata()
    given = cluster.head.pod["metadata"].get("labels", {})
    own = {labels.ROLE: labels.WAKER, labels.COMPONENT: labels.waker_component(cluster.name)}
    kept = {key: value for key, value in given.items() if key != labels.RELEASE}
    metadata["labels"] = kept | metadata["labels"] | own | {labels.WAKER_ID: waker_id}
    metadata["annotations"] = {labels.TEMPLATE_HASH: digest(spec), EVICTABLE: "true"}
    metadata["generateName"] = labels.pod_name_prefix(cluster.name, labels.WAKER)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def waker_hash(cluster: Cluster) -> str:
    return digest(_waker_spec(cluster))


def _waker_spec(cluster: Cluster) -> Json:
    nobody = Owner(cluster.name, "")
    head = ray_pod(cluster, cluster.head, nobody, HeadLink(""))["spec"]
    ray = next(each for each in head["containers"] if each.get("command") == START_COMMAND)
    declared = {
        port.get("name"): port["containerPort"]
        for container in head["containers"]
        for port in container.get("ports", [])
    }
    targets = (port["targetPort"] for port in head_service(cluster, nobody)["spec"]["ports"])
    numbers = {declared.get(target, target) for target in targets}
    # With Redis the workers dial the GCS through the Service, and they must wake nothing.
    ports = sorted(each for each in numbers if isinstance(each, int) and each != cluster.ports.gcs)
    container = {key: ray[key] for key in _CONTAINER_KEYS if key in ray} | {
        "name": labels.WAKER,
        "command": ["python3", "-ISc", _program(), *map(str, (CONTROL_PORT, *ports))],
        "env": [{"name": "RAYHELM_KEY", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
        "ports": [{"name": k, "containerPort": n} for k, n in declared.items() if k and n in ports],
        "resources": _SIZE,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {key: head[key] for key in _POD_KEYS if key in head}
    selector = head.get("nodeSelector", {})
    if platform := {key: selector[key] for key in _PLATFORM if key in selector}:
        spec["nodeSelector"] = platform
    # A namespace may have only tainted nodes. But those of a head with a GPU are costly.
    if "tolerations" in head and not cluster.head.ray_resources.get("GPU"):
        spec["tolerations"] = head["tolerations"]
    spec |= {
        "containers": [container],
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
    }
    return copy.deepcopy(spec)


@cache
def _program() -> str:
    return files("rayhelm.in_pod").joinpath("waker_program.py").read_text("utf-8")
