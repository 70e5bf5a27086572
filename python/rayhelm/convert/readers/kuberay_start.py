"""How a KubeRay group starts Ray: its parameters, its container's command, and its capacity."""

import json
import math
import re
import shlex
from contextlib import suppress

from rayhelm.api.capacity import RESOURCE_FLAGS, Size
from rayhelm.api.commands import ray_start_flags
from rayhelm.api.merge import Json
from rayhelm.api.quantity import parse_quantity
from rayhelm.convert.draft import pod_metadata, pod_spec, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import (
    OVERWRITE,
    container_command,
    derived_resources,
    for_shell,
)
from rayhelm.convert.start_commands import is_bare_start

_GENERATED = re.compile(r"(?:eval )?(\"?)\$\{?KUBERAY_GEN_RAY_START_CMD\}?\1")
_HEAD_ADDRESS = re.compile(r"\$(?:FQ_)?RAY_IP\b|\$\{(?:FQ_)?RAY_IP\}")
_KUBERAY_VARIABLES = {"FQ_RAY_IP", "RAY_IP", "KUBERAY_GEN_RAY_START_CMD"}
_CHANGES_ITS_SHELL = re.compile(r"(?:^|[;&|\n])\s*(?:export|source|\.|cd|\w+ activate|eval)\s")
_SHELL_WITH_TEXT = re.compile(r"(.*/)?(ba)?sh( -\w+)* -\w*c\w*")
_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}
_TAKE_A_BOOLEAN = ("include-dashboard", "include-log-monitor")
_DEFAULT_PARAMS = {
    "dashboard-host": "0.0.0.0",
    "dashboard-port": "8265",
    "dashboard-agent-listen-port": "52365",
    "disable-usage-stats": "true",
    "include-dashboard": "true",
    "metrics-export-port": "8080",
    "port": "6379",
    "ray-client-server-port": "10001",
}
_OPERATORS_PARAMS = ("address", "autoscaling-config", "block", "head", "no-monitor")


def read_start(
    group: Fields, pod_type: Fields, carried: Json, *, is_head: bool, gcs_port: str
) -> list[str]:
    """Fill in the pod type. Returns start commands where parameters cannot do the same."""
    container = ray_container(pod_spec(pod_type))
    annotations = pod_metadata(pod_type).section("annotations")
    overwrites = str(annotations.get(OVERWRITE)).lower() == "true"
    annotations.omit(OVERWRITE)
    pod_metadata(pod_type).omit_empty()
    pod_type.section("podConfig").omit_empty()
    place = container.place_of("args" if "args" in container else "command")
    commands = _restore(container, pod_type, carried, is_head=is_head)
    if overwrites and commands is None and not container.get("command"):
        message = "Check this: the image's entrypoint ran here, and no longer does."
        group.report.note(f"{message} Put it in the start commands if it is needed.", place)
    script = "" if commands is not None else take_script(container, as_written=overwrites)
    params = _take_params(group, container)
    own_flags = None if _GENERATED.search(script) else ray_start_flags([script])
    if own_flags is not None:
        for_autoscaler = {*RESOURCE_FLAGS, "resources"} - own_flags.keys()
        unused = (flag for flag in params if flag not in for_autoscaler)
        params.drop_all(unused, "Left out: the container's own `ray start` did not use it.")
        for flag, text in own_flags.items():
            params.put(flag, text if "$" in text else shlex.quote(text), place)
    _read_capacity(group, params, pod_type, carried.get("stated", []))
    _read_labels(group, params, pod_type)
    _drop_needless(params, is_head=is_head)
    generated = _ray_start(params, is_head=is_head, gcs_port=gcs_port)
    script = _GENERATED.sub(lambda _: generated, script)
    starts_itself = overwrites or ray_start_flags([script]) is not None
    if commands:
        return commands
    if script and overwrites and ray_start_flags([script]) is None:
        script = f"{_kuberays_variables(generated, params.get('port', gcs_port))}\n{script}"
    if script and starts_itself and not is_bare_start(script):
        group.report.note("The container's command is now its role's start command.", place)
        return [_dialling_the_head(script, gcs_port)]
    if script and not starts_itself and _CHANGES_ITS_SHELL.search(script):
        group.report.note("The container's command is now part of the start command.", place)
        return [f"{script.rstrip().rstrip(';')} && {generated}"]
    if script and not starts_itself:
        pod_type.put("setupCommands", [script], place)
    elif script:
        group.report.note("Its `ray start` is now `rayStartParams` and `rayResources`.", place)
    if any(_needs_a_shell(text) for text in params.values()):
        group.report.note("The shell must expand these, so they are a start command.", params.place)
        return [generated]
    for flag, text in params.items():
        pod_type.made("rayStartParams").put(flag, _unquoted(text), params.place_of(flag))
    return []


def start_from_params(pod_type: Fields, gcs_port: str) -> str:
    """Turn a worker type's parameters into a command, for a role that needs start commands."""
    params = pod_type.pop("rayStartParams", {})
    quoted = {flag: shlex.quote(text) for flag, text in params.items()}
    return _ray_start(quoted, is_head=False, gcs_port=gcs_port)


def _restore(
    container: Fields, pod_type: Fields, carried: Json, *, is_head: bool
) -> list[str] | None:
    """Take back the commands that `--to kuberay` joined, unless someone has edited the result."""
    commands = carried.get("commands")
    written = container.picked(("command", "args"))
    if not commands or container_command(commands, is_head=is_head) != written:
        return None
    for key in written:
        del container[key]
    container.update(carried.get("container", {}))
    pod_type.update(carried.get("setup", {}))
    return list(commands.get("start", []))


def _kuberays_variables(generated: str, gcs_port: str) -> str:
    """A script that we cannot see may start Ray with these."""
    command = re.sub(r'["\\]', r"\\\g<0>", generated)
    return (
        f"export FQ_RAY_IP=$RAY_HEAD_IP RAY_IP=$RAY_HEAD_IP RAY_PORT={gcs_port or 6379}\n"
        f'export KUBERAY_GEN_RAY_START_CMD="{command}"'
    )


def take_script(container: Fields, *, as_written: bool) -> str:
    """`as_written` is whether KubeRay left the command alone, so that no shell split its words."""
    variables = {*_KUBERAY_VARIABLES, *(str(v.get("name")) for v in container.sections("env"))}
    words = [*container.take_texts("command"), *container.take_texts("args")]
    words = [for_shell(word, variables) for word in words]
    if len(words) > 1 and _SHELL_WITH_TEXT.fullmatch(" ".join(words[:2])):
        words = words[3:] if words[2:3] == ["--"] else words[2:]
    elif as_written or words[:2] == ["ray", "start"]:
        words = [f'"{word}"' if "${" in word else shlex.quote(word) for word in words]
    # KubeRay joins the words so.
    return _HEAD_ADDRESS.sub("${RAY_HEAD_IP}", " ".join(words).strip())


def _take_params(group: Fields, container: Fields) -> Fields:
    source = group.section("rayStartParams")
    params = source.blank()
    variables = {str(variable.get("name")) for variable in container.sections("env")}
    for flag in list(source):
        text = for_shell(source.take_text(flag), variables)
        if text.lower() in ("true", "false"):
            text = text.lower()
        params.put(flag.lstrip("-"), text, source.place_of(flag))
    return params


def _drop_needless(params: Fields, *, is_head: bool) -> None:
    params.omit(*_OPERATORS_PARAMS)
    params.omit_defaults(_DEFAULT_PARAMS)
    if "$" in params.get("node-ip-address", ""):
        params.drop("node-ip-address", "Left out: Ray finds the pod's address by itself.")
    if not is_head:
        params.drop("port", "Left out: only a head has this port.")
    off = (flag for flag, text in params.items() if text in ("false", ""))
    params.omit(*(flag for flag in off if flag not in _TAKE_A_BOOLEAN))


def _read_capacity(group: Fields, params: Fields, pod_type: Fields, kept: list[str]) -> None:
    """KubeRay tells Ray the limits. Where rayhelm would tell it less, say so outright."""
    resources = ray_container(pod_spec(pod_type)).section("resources")
    bounds = {bound: resources.section(bound) for bound in ("requests", "limits")}
    try:
        size = Size.of({"resources": bounds})
        requests, limits = ({k: parse_quantity(v) for k, v in b.items()} for b in bounds.values())
    except ValueError:
        # The rules name the bad quantity.
        return
    told = pod_type.blank()
    if cpu := limits.get("cpu") or requests.get("cpu"):
        told["CPU"] = math.ceil(cpu)
    for name, ray_name in {"memory": "memory", **_ACCELERATORS}.items():
        if limits.get(name):
            told[ray_name] = math.ceil(limits[name])
    for name, amount in take_json(params, "resources").items():
        told.put(name, amount, params.place_of("resources"))
    for flag, name in RESOURCE_FLAGS.items():
        if _needs_a_shell(params.get(flag, "")):
            params.drop(flag, "Left out: Ray is told the container's size, or `rayResources`.")
        elif flag in params:
            told.put(name, _amount(_unquoted(params.pop(flag))), params.place_of(flag))
    for name in list(stated := group.section("resources")):
        ray_name = name.upper() if name in ("cpu", "gpu") else _ACCELERATORS.get(name, name)
        ray_name = "GPU" if name.endswith("/gpu") else ray_name
        told.put(ray_name, _amount(stated.take_text(name)), stated.place_of(name))
    derived = derived_resources(size) | ({} if size.cpu else {"CPU": 1})
    told.omit_defaults({name: amount for name, amount in derived.items() if name not in kept})
    if told:
        pod_type.put("rayResources", told, told.place)


def _read_labels(group: Fields, params: Fields, pod_type: Fields) -> None:
    labels = pod_type.blank()
    text = _unquoted(params.get("labels", ""))
    if re.fullmatch(r"[^=,{$]+=[^=,$]*(,[^=,$]+=[^=,$]*)*", text):
        labels.update(re.findall(r"([^=,\s]+)=([^,]*)", text))
        del params["labels"]
    labels.update(take_json(params, "labels"))
    for name in list(stated := group.section("labels")):
        # KubeRay gives them to the pod as well.
        stated.clone().move(name, pod_type.made("podConfig", "metadata", "labels"))
        stated.move(name, labels)
    if labels:
        pod_type.put("rayLabels", labels, labels.place)


def take_json(params: Json, flag: str, *, may_be_quoted: bool = True) -> Json:
    """People quote it for the shell in several ways, and some not at all."""
    given = params.get(flag) or ""
    for text in (_unquoted(given), given) if may_be_quoted else (given,):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(text), dict):
                del params[flag]
                return parsed
    return {}


def _amount(text: str) -> float | str:
    try:
        return float(parse_quantity(text))
    except ValueError:
        return text


def _needs_a_shell(text: str) -> bool:
    outside_quotes = re.sub(r"""'[^']*'|("[^"]*")""", r"\1", text)
    return bool(re.search(r"[$`]", outside_quotes))


def _unquoted(text: str) -> str:
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text


def _ray_start(params: Json, *, is_head: bool, gcs_port: str) -> str:
    if is_head:
        flags = {"head": "true", "no-monitor": "true", "dashboard-host": "0.0.0.0"}
    else:
        flags = {"address": f"$RAY_HEAD_IP:{gcs_port}"}
    flags |= {"metrics-export-port": "8080", **params}
    words = (
        f"--{flag}" if text == "true" and flag not in _TAKE_A_BOOLEAN else f"--{flag}={text}"
        for flag, text in flags.items()
    )
    return " ".join(["ray", "start", *words])


def _dialling_the_head(script: str, gcs_port: str) -> str:
    """KubeRay's Service, which scripts name, is not there."""
    address = r"""--address[= ]["']?[^\s"';]*-head-svc[^\s"';]*["']?"""
    return re.sub(address, f"--address=$RAY_HEAD_IP:{gcs_port}", script)
