"""The shell text in a KubeRay container, for the writer and the reader alike."""

import re
import shlex
from collections.abc import Container

from rayhelm.api.capacity import Size
from rayhelm.api.labels import GROUP
from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.api.template import escaped

CARRIED = f"{GROUP}/carried"
"""An annotation with what KubeRay cannot express, so that converting back loses nothing."""
OVERWRITE = "ray.io/overwrite-container-cmd"
CLUSTER_SELECTOR = "ray.io/cluster"
MOST = 2**31 - 1
"""The largest number that KubeRay's kinds hold."""
RAY_PORTS = {6379: "gcs", 8000: "ray-serve", 8265: "dashboard", 10001: "client"}

TOKEN_KEY = "auth_token"
SHELL = ["/bin/bash", "-c", "--"]


def for_shell(argument: str, variables: Container[str]) -> str:
    """Leave to the shell what Kubernetes expanded in a container's argument."""

    def replaced(match: re.Match[str]) -> str:
        if match[1] is None:
            return "$"
        return f"${{{match[1]}}}" if match[1] in variables else match[0]

    return re.sub(r"\$\$|\$\((\w+)\)", replaced, argument)


def container_command(commands: Json, *, is_head: bool) -> Json:
    """Return `command` and `args` that do what rayhelm's start script does with `commands`.

    Without start commands this is only a prefix, after which KubeRay puts its own `ray start`.
    """
    head_address = "$(hostname -i)" if is_head else "$FQ_RAY_IP"
    steps = [escaped(f"export RAY_HEAD_IP={head_address}")]
    if beside := commands.get("beside"):
        steps.append(f"{{ {shlex.join(beside)} & }}")
    if resources := commands.get("resources"):
        steps.append(escaped(f"export RAY_OVERRIDE_RESOURCES={shlex.quote(resources)}"))
    for command in (*commands.get("setup", []), *commands.get("start", [])):
        steps.append(escaped(f"bash -lc {shlex.quote(command)}"))
    if not commands.get("start"):
        return {"args": [" && ".join(steps)]}
    # KubeRay's probes restart the pod if Ray ends.
    return {"command": SHELL, "args": [" && ".join([*steps, "sleep infinity"])]}


def derived_resources(size: Size) -> dict[str, float]:
    """What rayhelm tells Ray of a pod whose type states nothing."""
    known = size.ray_resources
    return known | {name: n for name, n in size.other_accelerators.items() if not known.get(name)}


def serve_ports(config: ServeConfig) -> dict[str, int]:
    """Serve's ports, by the names that KubeRay looks for in a container."""
    grpc = {"serve-grpc": config.grpc_port} if config.grpc_port else {}
    return {"serve": config.http_port, **grpc}
