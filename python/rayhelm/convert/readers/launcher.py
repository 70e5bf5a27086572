"""Files for `ray up` with `provider.type: kubernetes`, in both dialects."""

from rayhelm.api.capacity import resources_in_flags
from rayhelm.api.commands import ray_start_flags
from rayhelm.api.model import DEFAULT_HEAD_TYPE, DEFAULT_WORKER_TYPE
from rayhelm.convert.draft import Draft, pod_spec
from rayhelm.convert.fields import Fields
from rayhelm.convert.readers.pod_types import note_missing_size
from rayhelm.convert.readers.raycluster import NO_DEFAULT_TYPE
from rayhelm.convert.readers.services import read_head_service
from rayhelm.convert.readers.setup_commands import hand_out_setup
from rayhelm.validation.findings import quoted

_DEFAULT_MAX_WORKERS = 2
_FILES = "Not carried: nothing copies files into pods. Put them in the image or in a volume."
_OLD_SCALING = "Left out: workers are started for the work that waits, and for `minWorkers`."
_DROPPED = {
    "file_mounts": _FILES,
    "cluster_synced_files": _FILES,
    "initial_workers": _OLD_SCALING,
    "autoscaling_mode": _OLD_SCALING,
    "target_utilization_fraction": _OLD_SCALING,
    "worker_default_node_type": NO_DEFAULT_TYPE,
    "auth": "Left out: nothing logs in to the pods.",
}


def read_launcher(source: Fields) -> Draft:
    provider = source.section("provider")
    if (kind := provider.take_text("type")) != "kubernetes":
        message = f"This `ray up` file is for {quoted(kind)}, not kubernetes."
        fix = "Only pods can be converted: for machines, write `podTypes` of their sizes."
        source.report.refuse("not-kubernetes", provider.place_of("type"), message, fix)
        source.report.check()
    provider.omit("use_internal_ips")
    draft = Draft(source.blank(), source.blank())
    values = draft.values
    for owner, key, new_key in ((source, "cluster_name", "name"), (provider, "namespace", None)):
        if text := owner.take_text(key):
            draft.metadata.put(new_key or key, text, owner.place_of(key))
    limit = source.take_count("max_workers")
    limit = _DEFAULT_MAX_WORKERS if limit is None else limit
    values.put("maxWorkers", limit, source.place_of("max_workers"))
    source.move("upscaling_speed", values, "upscalingSpeed")
    source.move("idle_timeout_minutes", values, "idleTimeoutMinutes")
    for role in ("head", "worker"):
        key = f"{role}_start_ray_commands"
        if commands := source.take_texts(key):
            values.put(f"{role}StartRayCommands", commands, source.place_of(key))
    if source.get("available_node_types"):
        _read_node_types(source, values)
    else:
        _read_two_nodes(source, values)
    _cap_minimums(draft, limit)
    common = [*source.take_texts("initialization_commands"), *source.take_texts("setup_commands")]
    head, worker = (source.take_texts(f"{role}_setup_commands") for role in ("head", "worker"))
    hand_out_setup(draft, common, head, worker)
    _read_services(provider, draft)
    _read_service_account(provider, draft)
    for key, why in _DROPPED.items():
        source.drop(key, why)
    return draft


def _read_node_types(source: Fields, values: Fields) -> None:
    source.move("head_node_type", values, "headPodType")
    source.drop("min_workers", "Left out: beside `available_node_types`, Ray ignored it.")
    node_types = source.section("available_node_types")
    for name in list(node_types):
        node_type = node_types.section(name)
        pod_type = node_type.blank()
        values.made("podTypes").put(name, pod_type, node_type.place)
        node_type.move("resources", pod_type, "rayResources")
        node_type.move("labels", pod_type, "rayLabels")
        node_type.move("worker_setup_commands", pod_type, "workerSetupCommands")
        _move_counts(node_type, pod_type)
        if not node_type.get("node_config"):
            shared = "head_node" if name == values.get("headPodType") else "worker_nodes"
            node_type["node_config"] = source.section(shared).clone()
        _move_pod(node_type, "node_config", pod_type)


def _read_two_nodes(source: Fields, values: Fields) -> None:
    roles = (
        ("head", "head_node", DEFAULT_HEAD_TYPE),
        ("worker", "worker_nodes", DEFAULT_WORKER_TYPE),
    )
    for role, key, name in roles:
        pod_type = source.section(key).blank()
        values.made("podTypes").put(name, pod_type, pod_type.place)
        if not source.get(key):
            source.report.note(f"The file has no {key}, so that pod has rayhelm's default size.")
        # In this dialect, Ray took its resources from the start command.
        flags = ray_start_flags(values.get(f"{role}StartRayCommands", [])) or {}
        source.section(key).move("resources", pod_type, "rayResources")
        for resource, amount in resources_in_flags(flags).items():
            pod_type.made("rayResources").setdefault(resource, amount)
        _move_pod(source, key, pod_type)
    _move_counts(source, values["podTypes"][DEFAULT_WORKER_TYPE])


def _move_counts(source: Fields, pod_type: Fields) -> None:
    for key, new_key in (("min_workers", "minWorkers"), ("max_workers", "maxWorkers")):
        if (count := source.take_count(key)) is not None:
            pod_type.put(new_key, count, source.place_of(key))


def _move_pod(owner: Fields, key: str, pod_type: Fields) -> None:
    config = owner.section(key)
    # The form that gave each node a Service and an Ingress of its own.
    pod = config.section("pod") if "pod" in config else config
    pod.omit("apiVersion", "kind")
    pod.move_all(("metadata", "spec"), pod_type.made("podConfig"))
    note_missing_size(pod_type)


def _cap_minimums(draft: Draft, limit: int) -> None:
    for pod_type in draft.pod_types.values():
        most = min(limit, pod_type.get("maxWorkers", limit))
        if pod_type.get("minWorkers", 0) > most:
            pod_type["minWorkers"] = most
            pod_type.note("minWorkers", f"Lowered to {most}: in Ray, max_workers won over it.")
        limit -= pod_type.get("minWorkers", 0)


def _read_services(provider: Fields, draft: Draft) -> None:
    pods = {name: each.section("podConfig") for name, each in draft.pod_types.items()}
    labels = pods.get(draft.head_type, provider.blank()).section("metadata", "labels")
    kinds: set[str] = set()
    for service in provider.sections("services"):
        spec = service.section("spec")
        selector, kind = spec.section("selector"), str(spec.get("type") or "ClusterIP")
        selects_head = selector and all(labels.get(key) == text for key, text in selector.items())
        # A second Service's ports must not be exposed further than they were.
        if selects_head and kinds <= {kind}:
            kinds.add(kind)
            read_head_service(service, draft.values)
        else:
            why = "Not carried: apply this Service yourself. The pods keep the labels it selects."
            provider.drop_entry("services", service, why)


def _read_service_account(provider: Fields, draft: Draft) -> None:
    """`ray up` made an account for its autoscaler. Nothing makes it now."""
    account = provider.section("autoscaler_service_account")
    name = account.section("metadata").get("name")
    rules = provider.section("autoscaler_role").sections("rules")
    users = [
        type_name
        for type_name, pod_type in draft.pod_types.items()
        if name and pod_spec(pod_type).get("serviceAccountName") == name
    ]
    only_for_scaling = (
        users == [draft.head_type]
        and all(rule.get("apiGroups") == [""] for rule in rules)
        and set(account) <= {"apiVersion", "kind", "metadata"}
        and "annotations" not in account.section("metadata")
    )
    why = "Left out: the operator makes the pods, so the head needs no rights of its own."
    if only_for_scaling:
        spec = pod_spec(draft.pod_types[draft.head_type])
        spec.drop_all(("serviceAccountName", "serviceAccount"), why)
    elif users:
        why = f"Not carried, but pods still use {quoted(name)}: create it and its rights yourself."
    for key in ("autoscaler_service_account", "autoscaler_role", "autoscaler_role_binding"):
        provider.drop(key, why)
