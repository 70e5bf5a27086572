"""Values of KubeRay's `ray-cluster` chart, read by building the RayCluster that it renders."""

from contextlib import suppress

from rayhelm.api.quantity import parse_quantity
from rayhelm.convert.draft import Draft, all_containers, mounted_by
from rayhelm.convert.fields import Fields
from rayhelm.convert.readers.known_keys import image_of
from rayhelm.convert.readers.kuberay import read_kuberay_spec

# The chart's defaults, as of its version 1.7.
_TAG = "2.52.0"
_HEAD_SIZE = {"cpu": "1", "memory": "5Gi"}
_WORKER_SIZE = {"cpu": "1", "memory": "1Gi"}
_WORKER_COUNTS = {"replicas": 1, "minReplicas": 1, "maxReplicas": 5}
_EXAMPLE_GROUP = "smallGroup"
_LOG_VOLUME = "log-volume"

_CONTAINER_KEYS = (
    *("command", "args", "envFrom", "volumeMounts", "ports"),
    *("resources", "lifecycle", "securityContext"),
)
_POD_KEYS = (
    *("initContainers", "volumes", "dnsConfig", "nodeSelector", "affinity", "tolerations"),
    *("priorityClassName", "priority", "topologySpreadConstraints", "restartPolicy"),
    *("runtimeClassName", "serviceAccountName", "resourceClaims"),
)


def read_kuberay_chart(source: Fields) -> Draft:
    spec, metadata = source.blank(), source.blank()
    if name := source.take_text("fullnameOverride"):
        metadata.put("name", name, source.place_of("fullnameOverride"))
    source.drop("nameOverride", "Left out: the cluster is named after the release.")
    source.move("annotations", metadata)
    head = source.section("head")
    head.move_all(("rayVersion", "enableInTreeAutoscaling", "autoscalerOptions"), spec)
    if source.section("gcsFaultTolerance").take_flag("enabled"):
        source.move("gcsFaultTolerance", spec, "gcsFaultToleranceOptions")
    shared = _shared_by_groups(source)
    spec["headGroupSpec"] = _group(head, shared, "ray-head", _HEAD_SIZE)
    head.move("headService", spec["headGroupSpec"])
    source.section("service").move("type", spec["headGroupSpec"], "serviceType")
    autoscales = str(spec.get("enableInTreeAutoscaling")).lower() == "true"
    spec["workerGroupSpecs"] = _worker_groups(source, shared, autoscales=autoscales)
    draft = read_kuberay_spec(spec, metadata, from_chart=True)
    spec.note_rest()
    return draft


def _shared_by_groups(source: Fields) -> Fields:
    shared = source.blank()
    _read_image(source, shared)
    source.move("imagePullSecrets", shared)
    source.section("common").move("containerEnv", shared, "env")
    return shared


def _read_image(owner: Fields, shared: Fields) -> None:
    if isinstance(owner.get("image"), str):
        # As forks of the chart have it.
        owner.move("image", shared)
        return
    parts = owner.section("image")
    if "tag" not in parts:
        owner.report.note(f"Where there is no image.tag, KubeRay's chart has {_TAG}.")
    shared.put("image", image_of(parts, _TAG), parts.place)
    parts.move("pullPolicy", shared, "imagePullPolicy")


def _worker_groups(source: Fields, shared: Fields, *, autoscales: bool) -> list[Fields]:
    others = source.section("additionalWorkerGroups")
    groups = []
    for owner, key in [(source, "worker"), *((others, name) for name in others)]:
        values, is_main = owner.section(key), owner is source
        if not is_main and key == _EXAMPLE_GROUP and "disabled" not in values.nulls:
            values.setdefault("disabled", True)
        if values.take_flag("disabled"):
            if key in owner:
                owner.note(key, "Left out: the group is disabled.")
                values.clear()
            continue
        merged = is_main or key == _EXAMPLE_GROUP
        group = _group(values, shared, "ray-worker", _WORKER_SIZE, merged=merged)
        group["groupName"] = (values.take_text("groupName") or "workergroup") if is_main else key
        # Early versions of the chart spelled them so.
        values.move("miniReplicas", group, "minReplicas")
        values.move("maxiReplicas", group, "maxReplicas")
        values.move_all((*_WORKER_COUNTS, "numOfHosts"), group)
        if is_main:
            stated = {*group, *values.nulls} | (set() if autoscales else {"maxReplicas"})
            group.update({k: n for k, n in _WORKER_COUNTS.items() if k not in stated})
        groups.append(group)
    return groups


def _group(
    values: Fields,
    shared: Fields,
    container_name: str,
    size: dict[str, str],
    *,
    merged: bool = True,
) -> Fields:
    """`merged` is whether Helm lays the group over defaults of the chart's own."""
    group, container, shared = values.blank(), values.blank(), shared.clone()
    # Annotations may name it. Early versions of the chart let the user choose.
    container["name"] = container_name
    values.move("containerName", container, "name")
    params = group.made("rayStartParams")
    for alias in ("rayStartParams", "initArgs"):
        flags = values.section(alias)
        flags.move_all(flags, params)
    template = group.made("template")
    values.move_all(("labels", "annotations"), template.made("metadata"))
    if values.get("image"):
        _read_image(values, shared)
    shared.move_all(("image", "imagePullPolicy"), container)
    if env := [*shared.sections("env"), *values.sections("containerEnv")]:
        container.put("env", env, env[0].place)
        values.pop("containerEnv", None)
    if merged or not values.get("resources"):
        _fill_size(values, size)
    values.move_all(_CONTAINER_KEYS, container)
    spec = template.made("spec")
    spec["containers"] = [container, *values.sections("sidecarContainers")]
    if len(spec["containers"]) > 1:
        del values["sidecarContainers"]
    values.move_all(_POD_KEYS, spec)
    values.move("podSecurityContext", spec, "securityContext")
    shared.move("imagePullSecrets", spec)
    if merged:
        _fill_log_volume(spec)
    return group


def _fill_size(values: Fields, size: dict[str, str]) -> None:
    if "resources" in values.nulls:
        return
    resources = values.made("resources")
    stated = {bound: dict(resources.section(bound)) for bound in ("requests", "limits")}
    for bound, other, pick in (("requests", "limits", min), ("limits", "requests", max)):
        for name, default in size.items():
            is_removed = bound in resources.nulls or name in resources.section(bound).nulls
            if name in stated[bound] or is_removed:
                continue
            amount = default
            # The default must not put a request above its limit. Bad quantities are told later.
            with suppress(ValueError):
                amount = pick(stated[other].get(name, default), default, key=parse_quantity)
            resources.made(bound)[name] = amount
            message = "What it leaves unsaid of CPU and memory is taken from KubeRay's chart."
            values.report.note(message, resources.place)


def _fill_log_volume(spec: Fields) -> None:
    """The default volume matters only where the user's own containers mount it."""
    containers = all_containers(spec)
    if _LOG_VOLUME in mounted_by(*containers) and "volumes" not in spec:
        spec["volumes"] = [spec.blank(name=_LOG_VOLUME, emptyDir={})]
    has_volume = any(volume.get("name") == _LOG_VOLUME for volume in spec.sections("volumes"))
    if has_volume and "volumeMounts" not in containers[0]:
        containers[0]["volumeMounts"] = [spec.blank(name=_LOG_VOLUME, mountPath="/tmp/ray")]
