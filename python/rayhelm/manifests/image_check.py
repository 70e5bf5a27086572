"""The pod that tries a next head's image and `packages`, while the old head still runs."""

from collections.abc import Iterable

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.packages import Build
from rayhelm.api.template import literal_env
from rayhelm.in_pod.supervisor.notes import IMAGE_VARIABLE
from rayhelm.manifests import tls
from rayhelm.manifests.head import NEVER_READY, helper_pod, pod_parts, spec_note, starting_spec
from rayhelm.manifests.identity import Owner, digest
from rayhelm.manifests.packages import build_order
from rayhelm.manifests.parts import picked
from rayhelm.manifests.pod import START_COMMAND
from rayhelm.manifests.script import trial_script
from rayhelm.manifests.storage import add_storage

_LITTLE = {"cpu": "10m", "memory": "128Mi"}
_FIND_RAY = """command -v ray || bash -ilc 'command -v ray' 2>/dev/null ||
{ echo 'rayhelm: has no `ray` command'; exit 1; }"""
# Any number of pods can have these at once. Another kind may be the running head's alone.
_SHAREABLE = {"secret", "configMap", "projected", "downwardAPI", "emptyDir", "csi"}
_INSTALLERS = ("PIP_", "UV_")
_OUR_VARIABLES = ("RAY_CLOUD_INSTANCE_ID", IMAGE_VARIABLE)


def image_check_hash(cluster: Cluster) -> str:
    """Differs between two specs when a running head of one proves nothing about the other."""
    if cluster.spec.packages:
        return digest([_building_spec(cluster, namespace=""), cluster.spec.packages])
    return digest(starting_spec(cluster, cluster.head))


def image_check_pod(
    cluster: Cluster, owner: Owner, *, full_size: bool, builds: Iterable[Build] = ()
) -> Json:
    """A pod that ends well if the head's image starts. `full_size` is for a LimitRange's floor."""
    pod, sizes = plain_check_pod(cluster, owner), cluster.head.container["resources"]
    notes, container = pod["metadata"]["annotations"], pod["spec"]["containers"][0]
    notes[labels.TEMPLATE_HASH] = image_check_hash(cluster)
    if cluster.spec.packages:
        building = _building_spec(cluster, owner.namespace)
        container |= building.pop("containers")[0] | {"command": list(START_COMMAND)}
        container["resources"]["limits"] = picked(sizes.get("limits", {}), _LITTLE)
        pod["spec"] |= building
        notes[labels.START_SCRIPT] = trial_script(cluster)
        notes[labels.HEAD_SPEC] = spec_note(cluster)
        notes[labels.BUILD_ORDER] = build_order(cluster, builds, is_trial=True)
    if full_size:
        container["resources"] = sizes
    return pod


def plain_check_pod(cluster: Cluster, owner: Owner) -> Json:
    """It only looks for Ray."""
    spec, head = starting_spec(cluster, cluster.head), cluster.head
    # Setup commands and a start of one's own may bring `ray` with them.
    script = "true" if head.setup_commands or head.start_commands else _FIND_RAY
    spec["containers"][0] |= {
        "name": labels.IMAGE_CHECK,
        "command": ["bash", "-c", script],
        "resources": {"requests": dict(_LITTLE), "limits": {**_LITTLE, "cpu": "500m"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, **NEVER_READY}
    return helper_pod(cluster, owner, labels.IMAGE_CHECK, spec)


def _building_spec(cluster: Cluster, namespace: str) -> Json:
    """With all that an installer may need of the head: its variables, its names and its files."""
    spec, (whole, ray) = starting_spec(cluster, cluster.head), pod_parts(cluster, cluster.head)
    names = {*_OUR_VARIABLES, *(each["name"] for each in cluster.head.container.get("env", []))}
    # The token's Secret is made only when the old head has gone. So its store is for itself alone.
    env = literal_env({"RAY_HEAD_IP": "127.0.0.1"})
    env += (x for x in ray["env"] if x["name"] in names - {"RAY_AUTH_TOKEN", "RAY_HEAD_IP"})
    settings = (each.get("value", "") for each in env if each["name"].startswith(_INSTALLERS))
    named = " ".join([*cluster.spec.packages, *settings])
    shareable = {each["name"] for each in whole["volumes"] if each.keys() & _SHAREABLE}
    shareable.discard(tls.VOLUME)  # Its Secret too is made only then.
    mounts = [x for x in ray["volumeMounts"] if x["name"] in shareable or x["mountPath"] in named]
    used = {each["name"] for each in mounts}
    spec["containers"][0] |= {"env": env, "volumeMounts": mounts}
    spec["volumes"] = [each for each in whole["volumes"] if each["name"] in used]
    spec |= picked(whole, ("dnsConfig", "hostAliases"))
    add_storage(cluster, namespace, "", False, spec)
    return spec
