"""Says the same cluster in fewer lines: short keys, shared keys once, and no defaults."""

import json
import re

from rayhelm.api.cluster import DEFAULT_HEAD_MEMORY, DEFAULT_MAX_WORKERS, DEFAULT_WORKER_MEMORY
from rayhelm.api.fields import Model
from rayhelm.api.labels import RAY_CONTAINER
from rayhelm.api.model import DEFAULT_HEAD_TYPE, DEFAULT_WORKER_TYPE, PodSettings
from rayhelm.api.quantity import parse_quantity, scalar_text
from rayhelm.api.release import ClusterValues, Values
from rayhelm.api.serve import Serve
from rayhelm.convert.boilerplate import strip_boilerplate
from rayhelm.convert.draft import Draft, all_containers, pod_metadata, pod_spec, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.report import NEEDLESS

_SIZES = {"CPU": "cpu", "memory": "memory", "GPU": "nvidia.com/gpu"}
_BOUNDS = ("requests", "limits")
_USUAL_PORTS = (("client", 10001), ("dashboard", 8265), ("ray-serve", 8000))


def shorten(draft: Draft) -> None:
    """Call it on a draft whose values have the right types."""
    values = draft.values
    _unquote_numbers(values, ClusterValues)
    for layer in draft.layers():
        _unquote_numbers(layer, PodSettings)
    # Over `podDefaults`, a key that looks like a default may be what undoes one.
    if not values.get("podDefaults"):
        cluster = draft.resolved()
        _use_secret_names(values)
        types = cluster.types
        commands = json.dumps([[*each.setup_commands, *each.start_commands] for each in types])
        for name, pod_type in draft.pod_types.items():
            only_head = name not in cluster.workers
            strip_boilerplate(pod_type, commands, cluster.ports if only_head else None)
            _use_short_keys(pod_type)
        if all(name in draft.pod_types for name in (cluster.head.name, *cluster.workers)):
            _share(draft)
        for name, pod_type in draft.pod_types.items():
            _omit_type_defaults(pod_type, values, is_head=name == draft.head_type)
        _omit_implied_types(draft)
    for port in values.sections("headServicePorts"):
        port.omit_defaults({"protocol": "TCP", "targetPort": port.get("port")})
        if (port.get("name"), port.get("port")) in _USUAL_PORTS and len(port) == 2:
            values.drop_entry("headServicePorts", port)
    if serve := values.section("serve"):
        _unquote_numbers(serve, Serve)
        defaults = Serve.model_validate({"config": ""})
        omit_model_defaults(serve, defaults.model_dump(by_alias=True, exclude={"config"}))
    # An empty list admits nobody, where the default admits the whole namespace.
    policy, no_clients = values.section("networkPolicy"), values.blank()
    if policy.get("enabled") and policy.get("clients") == []:
        policy.move("clients", no_clients)
    has_volume = "volume" in values.get("faultTolerance", {})
    omit_model_defaults(values, ClusterValues.model_validate({}).model_dump(by_alias=True))
    if has_volume:  # Also an empty one asks for a claim.
        values.made("faultTolerance", "volume")
    no_clients.move("clients", policy)


def shorten_release(release: Fields) -> None:
    omit_model_defaults(release, Values.model_validate({}).model_dump(by_alias=True))


def omit_model_defaults(fields: Fields, defaults: dict[str, object]) -> None:
    for key, default in defaults.items():
        if isinstance(default, dict) and default and isinstance(fields.get(key), Fields):
            omit_model_defaults(fields.section(key), default)
    # An image is worth stating even when it is the default.
    fields.omit_defaults({k: v for k, v in defaults.items() if k != "image" and v is not None})
    fields.omit_empty()


def _unquote_numbers(fields: Fields, model: type[Model]) -> None:
    for key, value in model.model_validate(fields).model_dump(by_alias=True).items():
        if key in fields and isinstance(value, int | float):
            fields[key] = value
        elif key in fields and key == "rayResources":
            fields[key].update(value)


def _use_short_keys(pod_type: Fields) -> None:
    spec = pod_spec(pod_type)
    ray = ray_container(spec)
    ray.move("image", pod_type)
    spec.move("tolerations", pod_type)
    pod_type.omit_empty()
    for owner, keys in (
        (pod_metadata(pod_type), ("labels", "annotations")),
        (spec, ("nodeSelector", "imagePullSecrets", "volumes")),
        (ray, ("env", "envFrom", "volumeMounts")),
    ):
        owner.move_all((key for key in keys if key not in pod_type), pod_type)
    if "resources" not in pod_type:
        # Like the container's, it is merged over `CPU`, `memory` and `GPU`.
        ray.move("resources", pod_type)
    _use_sizes(pod_type)
    if isinstance(pod_type.get("env"), list):
        _use_env_map(pod_type)
    _use_secret_names(pod_type)


def _use_sizes(pod_type: Fields) -> None:
    resources = pod_type.section("resources")
    requests, limits = (resources.section(bound) for bound in _BOUNDS)
    for key, name in _SIZES.items():
        if key in pod_type or name not in limits:
            continue
        # Kubernetes takes a missing request from the limit.
        limit = parse_quantity(limits[name])
        if limit == parse_quantity(requests.get(name, limit)) and (key != "GPU" or not limit % 1):
            requests.pop(name, None)
            limits.move(name, pod_type, key)
    for key in pod_type.keys() & {"CPU", "GPU"}:
        if not (amount := parse_quantity(pod_type[key])) % 1:
            pod_type[key] = int(amount)
    for owner in (pod_type, *all_containers(pod_spec(pod_type))):
        for sizes in map(owner.section("resources").section, _BOUNDS):
            sizes.update({name: _as_number(amount) for name, amount in sizes.items()})
    pod_type.update({key: _as_number(pod_type[key]) for key in pod_type.keys() & _SIZES.keys()})
    resources.omit_empty()


def _as_number(quantity: str | float) -> str | float:
    """So that `2` and `"2"` give one result."""
    is_number = isinstance(quantity, str) and re.fullmatch(r"\d{1,12}(\.\d{1,3})?", quantity)
    return float(quantity) if is_number else quantity


def _use_env_map(pod_type: Fields) -> None:
    variables = pod_type.sections("env")
    # A map has no order, which a value that refers to another variable needs.
    fits = all(_is_literal(each) or _is_reference(each) for each in variables)
    if fits and len({str(each["name"]) for each in variables}) == len(variables):
        pod_type["env"] = by_name = pod_type.blank()
        for each in variables:
            value = each.get("valueFrom") or scalar_text(each.get("value", ""))
            by_name.put(str(each["name"]), value, each.place)


def _is_literal(variable: Fields) -> bool:
    return set(variable) <= {"name", "value"} and "$" not in str(variable)


def _is_reference(variable: Fields) -> bool:
    source = variable.get("valueFrom")
    has_one = isinstance(source, dict) and [key.endswith("Ref") for key in source] == [True]
    return has_one and set(variable) == {"name", "valueFrom"}


def _use_secret_names(owner: Fields) -> None:
    if secrets := owner.get("imagePullSecrets"):
        names = (each["name"] if isinstance(each, dict) else each for each in secrets)
        owner["imagePullSecrets"] = list(dict.fromkeys(str(name) for name in names if name != ""))


def _share(draft: Draft) -> None:
    """Move to the cluster what all its pod types say alike."""
    values, types = draft.values, list(draft.pod_types.values())
    specs = [pod_spec(pod_type) for pod_type in types]
    head = draft.pod_types[draft.head_type]
    if all("image" in pod_type for pod_type in types):
        if values.get("image", head["image"]) != head["image"]:
            values.drop("image", "Left out: every pod type names an image of its own.")
        head.move("image", values)
    for key, owners in (
        ("imagePullPolicy", [ray_container(spec) for spec in specs]),
        ("serviceAccountName", specs),
        ("imagePullSecrets", types),
    ):
        is_alike = all(key in each and each[key] == owners[0][key] for each in owners)
        if is_alike and key not in values:
            for owner in reversed(owners):
                owner.move(key, values)
        for owner in owners:
            owner.omit_defaults({key: values.get(key, NEEDLESS)})
    for pod_type in types:
        if pod_type.get("image") == values.get("image"):
            pod_type.pop("image", None)


def _omit_type_defaults(pod_type: Fields, values: Fields, *, is_head: bool) -> None:
    config, spec = pod_type.section("podConfig"), pod_spec(pod_type)
    ray = ray_container(spec)
    ray.section("lifecycle").omit_empty()
    ray.omit_empty()
    if spec.get("containers") == [{}]:
        del spec["containers"]
    elif spec.get("containers") and not ray:
        # The first container is Ray's, so it must hold its place before the sidecars.
        ray["name"] = RAY_CONTAINER
    for part in (config.section("metadata"), spec, config):
        part.omit_empty()
    defaults: dict[str, object] = {"GPU": 0, "minWorkers": 0, "spareWorkers": 0, "priority": 0}
    hosts = pod_type.get("hosts", 1)
    sized = json.dumps([pod_type.get("resources"), ray.get("resources")])
    if '"cpu"' not in sized:
        defaults["CPU"] = 1
    # A head's type that also makes workers has two defaults.
    if '"memory"' not in sized and not (is_head and pod_type.get("maxWorkers")):
        defaults["memory"] = DEFAULT_HEAD_MEMORY if is_head else DEFAULT_WORKER_MEMORY
    if is_head and not pod_type.get("minWorkers"):
        defaults["maxWorkers"] = 0
    elif not is_head:
        usual = values.get("maxWorkers", DEFAULT_MAX_WORKERS * hosts) // hosts * hosts
        # Below the minimum it would not be the default, which rises to meet that.
        if pod_type.get("minWorkers", 0) <= usual:
            defaults["maxWorkers"] = usual
    pod_type.omit_defaults(defaults)
    pod_type.omit_empty()


def _omit_implied_types(draft: Draft) -> None:
    types = draft.values.section("podTypes")
    if draft.head_type != DEFAULT_HEAD_TYPE:
        return
    types.omit_defaults({DEFAULT_HEAD_TYPE: {"rayResources": {"CPU": 0}}})
    head_makes_workers = types.section(DEFAULT_HEAD_TYPE).keys() & {"minWorkers", "maxWorkers"}
    if types.keys() <= {DEFAULT_HEAD_TYPE, DEFAULT_WORKER_TYPE} and not head_makes_workers:
        types.omit_defaults({DEFAULT_WORKER_TYPE: {}})
