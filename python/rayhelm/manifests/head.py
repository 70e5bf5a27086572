"""The head's pod, with the spec that it carries, and the pod that tries a next head's image."""

import base64
import copy
import zlib

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, ResolvedType, resolve
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec
from rayhelm.manifests.identity import Owner, digest
from rayhelm.manifests.parts import picked
from rayhelm.manifests.pod import START_COMMAND, HeadLink, ray_pod

# Kubernetes allows a pod 256 KiB of annotations. A spec is large mostly by repeating itself.
_LONGEST_PLAIN_NOTE = 64 * 2**10
_COMPRESSED = "zlib:"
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
_LITTLE = {"cpu": "10m", "memory": "128Mi"}
# Nobody meets this gate, so a Service that selects the head's labels never leads to such a pod.
NEVER_READY = {"readinessGates": [{"conditionType": f"{labels.GROUP}/never"}]}
_FIND_RAY = """command -v ray || bash -ilc 'command -v ray' 2>/dev/null ||
{ echo 'rayhelm: has no `ray` command'; exit 1; }"""


def spec_note(cluster: Cluster) -> str:
    """The head carries this, so that any operator can make workers that fit it."""
    note = cluster.spec.model_dump_json(by_alias=True, exclude_unset=True)
    if len(encoded := note.encode()) <= _LONGEST_PLAIN_NOTE:
        return note
    return _COMPRESSED + base64.b64encode(zlib.compress(encoded)).decode()


def noted_cluster(name: str, note: str) -> Cluster | None:
    try:
        if note.startswith(_COMPRESSED):
            note = zlib.decompress(base64.b64decode(note.removeprefix(_COMPRESSED))).decode()
        return resolve(name, ClusterSpec.model_validate_json(note))
    except (ValueError, KeyError, zlib.error):
        return None


def head_pod(cluster: Cluster, owner: Owner, session: str) -> Json:
    pod = ray_pod(cluster, cluster.head, owner, HeadLink(session))
    pod["metadata"]["annotations"][labels.HEAD_SPEC] = spec_note(cluster)
    return pod


def image_check_hash(cluster: Cluster) -> str:
    """Differs between two specs when a running head of one proves nothing about the other."""
    return digest(starting_spec(cluster, cluster.head))


def image_check_pod(cluster: Cluster, owner: Owner, *, full_size: bool) -> Json:
    """A pod that ends well if the head's image starts. `full_size` is for a LimitRange's floor."""
    spec = starting_spec(cluster, cluster.head)
    head = cluster.head
    # Setup commands and a start of one's own may bring `ray` with them.
    script = "true" if head.setup_commands or head.start_commands else _FIND_RAY
    little = {"requests": dict(_LITTLE), "limits": {**_LITTLE, "cpu": "500m"}}
    spec["containers"][0] |= {
        "name": labels.IMAGE_CHECK,
        "command": ["bash", "-c", script],
        "resources": head.container["resources"] if full_size else little,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, **NEVER_READY}
    pod = helper_pod(cluster, owner, labels.IMAGE_CHECK, spec)
    pod["metadata"]["annotations"][labels.TEMPLATE_HASH] = image_check_hash(cluster)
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
