"""The head's pod with the spec that it carries, and the parts of it that other pods borrow."""

import base64
import copy
import zlib
from collections.abc import Iterable

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, ResolvedType, resolve
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec
from rayhelm.api.packages import Build
from rayhelm.in_pod.supervisor.notes import COMPRESSED, plain_text
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.packages import build_order
from rayhelm.manifests.parts import picked
from rayhelm.manifests.pod import START_COMMAND, HeadLink, ray_pod

# Kubernetes allows a pod 256 KiB of annotations. A spec is large mostly by repeating itself.
_LONGEST_PLAIN_NOTE = 64 * 2**10
# What decides whether a container starts. The rest could clash with the running head.
_POD_KEYS = (
    "automountServiceAccountToken",
    "imagePullSecrets",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "securityContext",
    "serviceAccount",
    "serviceAccountName",
    "tolerations",
)
_CONTAINER_KEYS = ("image", "imagePullPolicy", "securityContext", "envFrom")
# Nobody meets this gate, so a Service that selects the head's labels never leads to such a pod.
NEVER_READY = {"readinessGates": [{"conditionType": f"{labels.GROUP}/never"}]}


def spec_note(cluster: Cluster) -> str:
    """The head carries this, so that any operator can make workers that fit it."""
    note = cluster.spec.model_dump_json(by_alias=True, exclude_unset=True)
    if len(encoded := note.encode()) <= _LONGEST_PLAIN_NOTE:
        return note
    return COMPRESSED + base64.b64encode(zlib.compress(encoded)).decode()


def noted_cluster(name: str, note: str) -> Cluster | None:
    try:
        return resolve(name, ClusterSpec.model_validate_json(plain_text(note)))
    except (ValueError, KeyError, zlib.error):
        return None


def head_pod(cluster: Cluster, owner: Owner, session: str, builds: Iterable[Build] = ()) -> Json:
    pod = ray_pod(cluster, cluster.head, owner, HeadLink(session))
    pod["metadata"]["annotations"][labels.HEAD_SPEC] = spec_note(cluster)
    if cluster.spec.packages:
        pod["metadata"]["annotations"][labels.BUILD_ORDER] = build_order(cluster, builds)
    return pod


def helper_pod(cluster: Cluster, owner: Owner, role: str, spec: Json) -> Json:
    """A pod that runs no Ray, and has the labels that the user gives the head."""
    metadata = owner.metadata()
    given = cluster.head.pod["metadata"].get("labels", {})
    kept = {
        key: value for key, value in given.items() if key not in (labels.RELEASE, labels.COMPONENT)
    }
    metadata["labels"] = kept | metadata["labels"] | {labels.ROLE: role}
    metadata |= {"annotations": {}, "generateName": labels.pod_name_prefix(cluster.name, role)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def pod_parts(cluster: Cluster, pod_type: ResolvedType) -> tuple[Json, Json]:
    """Return the spec of its pod, and Ray's container in it."""
    spec = ray_pod(cluster, pod_type, Owner(cluster.name, ""), HeadLink(""))["spec"]
    return spec, next(each for each in spec["containers"] if each.get("command") == START_COMMAND)


def starting_spec(cluster: Cluster, pod_type: ResolvedType) -> Json:
    """As much of its pod as it takes to start its image."""
    whole, ray = pod_parts(cluster, pod_type)
    container = picked(ray, _CONTAINER_KEYS)
    # The token's Secret is made only when the old head has gone.
    container["env"] = [
        variable
        for variable in ray["env"]
        if variable.get("valueFrom", {}).keys() & {"secretKeyRef", "configMapKeyRef"}
        and variable["name"] != "RAY_AUTH_TOKEN"
    ]
    spec = picked(whole, _POD_KEYS)
    if node_affinity := whole.get("affinity", {}).get("nodeAffinity"):
        spec["affinity"] = {"nodeAffinity": node_affinity}
    return copy.deepcopy({**spec, "containers": [container]})
