"""Takes out of a KubeRay pod what served KubeRay alone, and would fail or hang here."""

import json
import re

from rayhelm.api.keys import value_at
from rayhelm.convert import kuberay_labels
from rayhelm.convert.draft import all_containers, mounted_by, pod_metadata, pod_spec, ray_container
from rayhelm.convert.fields import Fields

_ADDED_CONTAINERS = ("autoscaler", "wait-gcs-ready")
_ADDED_VOLUMES = {"ray-logs": ("/tmp/ray", {}), "shared-mem": ("/dev/shm", {"medium": "Memory"})}
_NAMES_THE_HEAD = re.compile(r"RAY_IP\b|-head-svc")
_WAITS = re.compile(r"nslookup|health-check|wait|until")
_KUBERAYS_OWN = re.compile(
    r"\$[({]?(FQ_RAY_IP|RAY_IP|RAY_PORT|RAY_CLUSTER_NAME(?:SPACE)?)\b|-head-svc"
)


def has_autoscaler(head: Fields) -> bool:
    """Before `enableInTreeAutoscaling`, people added the sidecar themselves."""
    return any(_is_autoscaler(each) for each in pod_spec(head).sections("containers")[1:])


def free_pod(pod_type: Fields, values: Fields) -> None:
    spec = pod_spec(pod_type)
    names = _container_names(spec) | set(_ADDED_CONTAINERS)
    for sidecar in filter(_is_autoscaler, spec.sections("containers")[1:]):
        _drop_container(spec, "containers", sidecar, "Left out: the operator does the scaling.")
    for container in spec.sections("initContainers"):
        text = json.dumps(container)
        if _NAMES_THE_HEAD.search(text) and _WAITS.search(text):
            why = "Left out: it waited for KubeRay's head. Workers are made once the head is up."
            _drop_container(spec, "initContainers", container, why)
    _free_metadata(pod_type, gone=names - _container_names(spec))
    ray = ray_container(spec)
    lifecycle = ray.section("lifecycle")
    command = value_at(lifecycle, ("preStop", "exec", "command"))
    if isinstance(command, list) and (command[-1:] == ["ray stop"] or command == ["ray", "stop"]):
        lifecycle.drop("preStop", "Left out: `ray stop` would cut a worker's draining short.")
    _read_variables(ray, values)
    _supply_volumes(spec, ray)
    for container in all_containers(spec):
        if found := _KUBERAYS_OWN.search(json.dumps(container)):
            spec.report.note(
                f"Check this: it uses {found[1] or 'a -head-svc name'}, which only KubeRay "
                "provides. The head is at $RAY_HEAD_IP, and its Service is <cluster>-ray-head.",
                container.place,
            )


def _is_autoscaler(container: Fields) -> bool:
    text = json.dumps([container.get("command"), container.get("args")])
    return container.get("name") == "autoscaler" or "kuberay-autoscaler" in text


def _drop_container(spec: Fields, key: str, container: Fields, why: str) -> None:
    spec.drop_entry(key, container, why)
    in_use, its_own = mounted_by(*all_containers(spec)), mounted_by(container)
    for volume in spec.sections("volumes"):
        if volume.get("name") in its_own and volume.get("name") not in in_use:
            spec.drop_entry("volumes", volume, why)


def _supply_volumes(spec: Fields, ray: Fields) -> None:
    """A sidecar may mount a volume that KubeRay added to the pod."""
    for container in all_containers(spec):
        for mount in container.sections("volumeMounts"):
            name, volumes = str(mount.get("name")), spec.sections("volumes")
            if any(str(volume.get("name")) == name for volume in volumes):
                continue
            if name not in _ADDED_VOLUMES:
                container.drop_entry("volumeMounts", mount, "Left out: the pod has no such volume.")
                continue
            path, source = _ADDED_VOLUMES[name]
            spec["volumes"] = [*volumes, spec.blank(name=name, emptyDir=dict(source))]
            mounts = ray.sections("volumeMounts")
            if all(other.get("mountPath") != path for other in mounts):
                ray["volumeMounts"] = [*mounts, spec.blank(name=name, mountPath=path)]


def _read_variables(ray: Fields, values: Fields) -> None:
    """Move to the cluster's keys what the operator would otherwise overwrite."""
    for variable in ray.sections("env"):
        name, text = variable.get("name"), variable.get("value")
        secret = variable.section("valueFrom", "secretKeyRef")
        if name == "RAY_AUTH_MODE":
            if text == "disabled":
                values.made("auth")["enabled"] = False
        elif name == "RAY_AUTH_TOKEN" and secret:
            secret.move("name", values.made("auth"), "existingSecret")
            secret.move("key", values.made("auth"), "existingSecretKey")
        elif name == "RAY_REDIS_ADDRESS" and text:
            variable.move("value", values.made("faultTolerance", "redis"), "address")
        else:
            continue
        ray.drop_entry("env", variable, f"{name} is now set from the cluster's keys.")
    if "redis" not in values.get("faultTolerance", {}):
        return
    for variable in ray.sections("env"):
        secret = variable.section("valueFrom", "secretKeyRef")
        if variable.get("name") == "REDIS_PASSWORD" and secret:
            read_redis_password(secret, values)
            ray.drop_entry("env", variable, "It is now faultTolerance.redis.passwordSecret.")
        elif variable.get("name") == "RAY_external_storage_namespace":
            ray.drop_entry("env", variable, "Left out: the new cluster starts with empty state.")


def read_redis_password(secret: Fields, values: Fields) -> None:
    secret.move_all(("name", "key"), values.made("faultTolerance", "redis", "passwordSecret"))


def _container_names(spec: Fields) -> set[str]:
    return {str(container.get("name")) for container in all_containers(spec)}


def _free_metadata(pod_type: Fields, gone: set[str]) -> None:
    metadata = pod_metadata(pod_type)
    for key in (kuberay_labels.CLUSTER, kuberay_labels.GROUP, kuberay_labels.ROLE):
        why = "Left out: KubeRay sets it, and would take a pod that has it for its own."
        metadata.section("labels").drop(key, why)
    for key in list(annotations := metadata.section("annotations")):
        # The API server refuses an AppArmor annotation for a container that is not there.
        if key.startswith("container.") and key.rpartition("/")[2] in gone:
            annotations.drop(key, "Left out: the container that it names is gone.")
