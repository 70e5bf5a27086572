"""One pod type as a KubeRay group."""

import copy
import json
import shlex

from rayhelm.api.capacity import RESOURCE_FLAGS
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.commands import with_start_flags
from rayhelm.api.merge import Json
from rayhelm.api.serve import HTTP_PORT, ServeConfig
from rayhelm.api.template import escaped
from rayhelm.convert.kuberay_script import OVERWRITE, container_command, serve_ports
from rayhelm.validation.serve_reader import read_serve_config


def write_group(
    cluster: Cluster, pod_type: ResolvedType, variables: list[Json]
) -> tuple[Json, Json]:
    """Return the group, and its commands as they were before they were joined into one."""
    template = copy.deepcopy(pod_type.pod)
    ray = template["spec"]["containers"][0]
    if variables:
        ray["env"] = [*variables, *ray.get("env", [])]
    carried = _join_commands(pod_type, template, ray)
    if pod_type.is_head:
        _list_ports(cluster, ray)
    if cluster.serve:
        _list_serve_ports(cluster, read_serve_config(cluster.serve), ray, is_head=pod_type.is_head)
    group: Json = {"rayStartParams": _params(cluster, pod_type)}
    if pod_type.ray_labels:
        group["labels"] = pod_type.ray_labels
    group["template"] = {key: template[key] for key in ("metadata", "spec") if template[key]}
    return group, carried


def _params(cluster: Cluster, pod_type: ResolvedType) -> dict[str, str]:
    own = {} if pod_type.start_commands else pod_type.ray_start_params
    params = {k: text for k, text in own.items() if k not in (*RESOURCE_FLAGS, "resources")}
    amounts = _amounts(pod_type)
    # Always stated, since KubeRay would take them from the limits.
    params |= {flag: str(amounts.pop(x)) for flag, x in RESOURCE_FLAGS.items() if x in amounts}
    if amounts:
        params["resources"] = json.dumps(amounts)
    if pod_type.is_head and "port" in pod_type.start_flags:
        params["port"] = str(cluster.ports.gcs)
    if pod_type.is_head and not cluster.spec.usage_stats:
        params["disable-usage-stats"] = "true"
    # KubeRay pastes them into a shell command.
    return {flag: escaped(shlex.quote(text)) for flag, text in params.items()}


def _amounts(pod_type: ResolvedType) -> dict[str, int]:
    return {name: int(amount) for name, amount in pod_type.ray_resources.items()}


def _join_commands(pod_type: ResolvedType, template: Json, ray: Json) -> Json:
    own = {key: ray.pop(key) for key in ("command", "args") if key in ray}
    start = list(pod_type.start_commands)
    if pod_type.is_head:
        start = with_start_flags(start, {"no-monitor": "--no-monitor"})
    parts = {
        "beside": [*own["command"], *own.get("args", [])] if "command" in own else [],
        "resources": json.dumps(_amounts(pod_type)) if start else "",
        "setup": list(pod_type.setup_commands),
        "start": start,
    }
    if not (commands := {key: part for key, part in parts.items() if part}):
        return {}
    ray.update(container_command(commands, is_head=pod_type.is_head))
    if start:
        template["metadata"].setdefault("annotations", {})[OVERWRITE] = "true"
    return {"commands": commands} | ({"container": own} if own else {})


def _list_serve_ports(cluster: Cluster, config: ServeConfig, ray: Json, *, is_head: bool) -> None:
    """KubeRay finds them by name: the head's for its Service, and a worker's for its probe."""
    if config.http_port == HTTP_PORT and not (is_head and (config.grpc_port or ray.get("ports"))):
        return
    ours = serve_ports(config)
    others = [x for x in ray.get("ports", []) if not any(_clashes(x, *our) for our in ours.items())]
    ray["ports"] = [*others, *({"name": name, "containerPort": n} for name, n in ours.items())]
    if is_head:
        _list_ports(cluster, ray)


def _list_ports(cluster: Cluster, ray: Json) -> None:
    """KubeRay's Service has the ports that the head lists, or the usual ones if it lists none."""
    if ray.get("ports") or cluster.ports != type(cluster.ports)():
        listed = ray.setdefault("ports", [])
        for name, number in cluster.ports.model_dump().items():
            if not any(_clashes(port, name, number) for port in listed):
                listed.append({"name": name, "containerPort": number})


def _clashes(port: Json, name: str, number: int) -> bool:
    return port.get("name") == name or port.get("containerPort") == number
