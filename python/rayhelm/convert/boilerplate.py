"""Takes out of a `podConfig` what the operator puts into every pod anyway."""

import json
import re

from rayhelm.api.labels import RAY_CONTAINER
from rayhelm.api.status import Ports
from rayhelm.convert.draft import (
    mounted_by,
    mounts_of,
    other_containers,
    pod_metadata,
    pod_spec,
    ray_container,
)
from rayhelm.convert.fields import Fields
from rayhelm.convert.report import NEEDLESS

_SHARED_MEMORY = {"emptyDir": {"medium": "Memory"}}
_KEEP_ALIVE = re.compile(
    r"(?:\S*sh -c (?:-- )?)?(?:trap : TERM INT; ?)?(?:touch (\S+); ?tail -f \1; ?)?"
    r"sleep infinity(?: & wait)?;?"
)
_SET_BY_THE_OPERATOR = (
    *("RAY_enable_autoscaler_v2", "RAY_CLOUD_INSTANCE_ID", "RAY_NODE_TYPE_NAME", "RAY_HEAD_IP"),
    *("RAY_OVERRIDE_RESOURCES", "RAY_AUTH_MODE", "RAY_AUTH_TOKEN"),
)


def strip_boilerplate(pod_type: Fields, commands: str, head_ports: Ports | None) -> None:
    """`commands` is the text of all that the pod runs, and `head_ports` is None for a worker."""
    config = pod_type.section("podConfig")
    config.omit("apiVersion", "kind")
    unknown = (key for key in config if key not in ("metadata", "spec"))
    config.drop_all(unknown, "Left out: a Pod has no such field, so it had no effect.")
    metadata, spec = config.section("metadata"), pod_spec(pod_type)
    owned = (key for key in metadata if key not in ("labels", "annotations"))
    metadata.drop_all(owned, "Left out: the operator names and owns the pods.")
    spec.omit_defaults({"restartPolicy": "Never"})
    spec.drop("restartPolicy", "Left out: the operator replaces a pod that ends.")
    if "serviceAccountName" not in spec:
        spec.move("serviceAccount", spec, "serviceAccountName")
    spec.omit("serviceAccount")
    ray = ray_container(spec)
    _drop_name(pod_type, ray)
    _drop_keep_alive(ray, commands)
    if "volumeMounts" not in pod_type:
        _drop_shared_memory(spec, ray)
    for variable in ray.sections("env"):
        if variable.get("name") in _SET_BY_THE_OPERATOR:
            ray.drop_entry("env", variable, "Left out: the operator sets this variable.")
    for port in ray.sections("ports"):
        port.omit_defaults({"protocol": "TCP"})
        for name, number in head_ports.model_dump().items() if head_ports else ():
            if {"name": name, **port} == {"name": name, "containerPort": number}:
                ray.drop_entry("ports", port)


def _drop_name(pod_type: Fields, ray: Fields) -> None:
    ray.omit_defaults({"name": RAY_CONTAINER})
    name = re.escape(str(ray.get("name")))
    annotations = json.dumps([x.get("annotations") for x in (pod_type, pod_metadata(pod_type))])
    # Tools spell it in many ways: `tool.io/NAME.logs`, `tool.io/limit.NAME`, a list in a value.
    is_annotated = re.search(rf"(?<![a-z0-9]){name}(?![a-z0-9])", annotations.replace("\\n", " "))
    in_use = re.search(f'"(containerName|value)": "{name}"', json.dumps(pod_type))
    others = other_containers(pod_spec(pod_type))
    is_taken = any(other.get("name") == RAY_CONTAINER for other in others)
    if not (is_annotated or in_use or is_taken):
        ray.drop("name", f"Ray's container is now named {RAY_CONTAINER}.")


def _drop_keep_alive(ray: Fields, commands: str) -> None:
    words = [*ray.get("command", []), *ray.get("args", [])]
    match = _KEEP_ALIVE.fullmatch(" ".join(map(str, words)).strip())
    # One that follows a log stays, for as long as a command writes to that log.
    if match and not (match[1] and match[1] in commands):
        ray.omit("command", "args")


def _drop_shared_memory(spec: Fields, ray: Fields) -> None:
    shared = mounted_by(*other_containers(spec))
    for volume in spec.sections("volumes"):
        name = volume.get("name")
        mounts = mounts_of(volume, ray)
        is_usual = mounts == [{"name": name, "mountPath": "/dev/shm"}] and name not in shared
        if is_usual and volume == {"name": name, **_SHARED_MEMORY}:
            spec.drop_entry("volumes", volume, NEEDLESS)
            ray.drop_entry("volumeMounts", mounts[0], NEEDLESS)
