"""The pod that stands behind a sleeping cluster's head Service."""

import copy

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT
from rayhelm.manifests.head import helper_pod, pod_parts
from rayhelm.manifests.head_service import head_service
from rayhelm.manifests.identity import Owner, digest
from rayhelm.manifests.parts import from_field, picked, program_text
from rayhelm.manifests.placement import with_brief_tolerations

CONTROL_PORT = 52366
# What lets the head's image run. What chooses a node is left out, so that it holds none.
_POD_KEYS = ("imagePullSecrets", "securityContext", "serviceAccount", "serviceAccountName")
_CONTAINER_KEYS = ("image", "imagePullPolicy", "securityContext")
_PLATFORM = ("kubernetes.io/os", "kubernetes.io/arch")
_SIZE = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}}


def waker_pod(cluster: Cluster, owner: Owner, waker_id: str) -> Json:
    pod = helper_pod(cluster, owner, labels.WAKER, _waker_spec(cluster))
    own = {labels.COMPONENT: labels.waker_component(cluster.name), labels.WAKER_ID: waker_id}
    pod["metadata"]["labels"] |= own
    pod["metadata"]["annotations"] = {
        labels.TEMPLATE_HASH: digest(pod["spec"]),
        labels.EVICTABLE: "true",
    }
    return pod


def waker_hash(cluster: Cluster) -> str:
    return digest(_waker_spec(cluster))


def _waker_spec(cluster: Cluster) -> Json:
    nobody = Owner(cluster.name, "")
    head, ray = pod_parts(cluster, cluster.head)
    declared = {
        port.get("name"): port["containerPort"]
        for container in head["containers"]
        for port in container.get("ports", [])
    }
    targets = (port["targetPort"] for port in head_service(cluster, nobody)["spec"]["ports"])
    numbers = {declared.get(target, target) for target in targets}
    # With Redis the workers dial these through the Service, and they must wake nothing.
    numbers -= {cluster.ports.gcs, BUILDS_PORT}
    ports = sorted(each for each in numbers if isinstance(each, int))
    program = program_text("waker_program.py")
    container = picked(ray, _CONTAINER_KEYS) | {
        "name": labels.WAKER,
        "command": ["python3", "-ISc", program, *map(str, (CONTROL_PORT, *ports))],
        "env": [from_field("RAYHELM_KEY", "metadata.uid")],
        "ports": [{"name": k, "containerPort": n} for k, n in declared.items() if k and n in ports],
        "resources": _SIZE,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = picked(head, _POD_KEYS)
    if platform := picked(head.get("nodeSelector", {}), _PLATFORM):
        spec["nodeSelector"] = platform
    # A namespace may have only tainted nodes. But those of a head with a GPU are costly.
    tolerations = [] if cluster.head.ray_resources.get("GPU") else head.get("tolerations", [])
    spec |= {
        "tolerations": with_brief_tolerations(tolerations),
        "containers": [container],
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
    }
    return copy.deepcopy(spec)
