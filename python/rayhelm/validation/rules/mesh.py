"""The headless Service for a mesh can list only ports that are known before Ray starts."""

from collections.abc import Iterator

from rayhelm.api.cluster import Cluster, is_port
from rayhelm.api.commands import WORKER_PORTS
from rayhelm.validation.findings import Finding, error

_EXAMPLE = {"node-manager-port": 6380, "object-manager-port": 6381, "max-worker-port": 10101}
_FIRST_WORKER_PORT = str(WORKER_PORTS[0])
# The chart's template lists no more. Every proxy of a mesh holds a listener for each pod and port.
_MOST_WORKER_PORTS = 1000


def check(cluster: Cluster) -> Iterator[Finding]:
    keys = ("mesh", "enabled")
    for pod_type in cluster.types:
        flags = {"min-worker-port": _FIRST_WORKER_PORT, **pod_type.start_flags}
        place = "its `ray start`" if pod_type.start_commands else "podDefaults.rayStartParams"
        wanted = {**_EXAMPLE, "min-worker-port": _FIRST_WORKER_PORT}
        if loose := [flag for flag in wanted if not _is_fixed(flags.get(flag, ""))]:
            message = f"{pod_type.name} lets Ray choose ports, which a mesh would not let through."
            fix = f"In {place}, set {', '.join(f'{flag} to {wanted[flag]}' for flag in loose)}."
            yield error("mesh-ports", keys, message, fix)
            continue
        count = int(flags["max-worker-port"]) - int(flags["min-worker-port"]) + 1
        if count > _MOST_WORKER_PORTS:
            message = (
                f"{pod_type.name} has {count:,} worker ports, and the mesh's Service lists at "
                f"most {_MOST_WORKER_PORTS:,}."
            )
            yield error("mesh-ports", keys, message, f"In {place}, lower max-worker-port.")
        if "worker-port-list" in flags:
            message = (
                f"{pod_type.name} has a worker-port-list, but the mesh's Service takes a range."
            )
            yield error("mesh-ports", keys, message, f"In {place}, remove it.")


def _is_fixed(value: str) -> bool:
    return is_port(value) and 0 < int(value) < 2**16
