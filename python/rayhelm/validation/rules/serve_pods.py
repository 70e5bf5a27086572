"""Where a pod's own settings get in the way of Serve's proxy."""

import re
from collections.abc import Iterator

from rayhelm.api.cluster import ResolvedType, is_port
from rayhelm.api.keys import Keys, value_at
from rayhelm.api.serve import HAPROXY_VARIABLE, ServeConfig
from rayhelm.validation.findings import Finding, error, warning
from rayhelm.validation.rules.room import worker_ports
from rayhelm.validation.rules.subject import POD, RAY_CONTAINER, Subject, start_commands_key

# The start script gives Ray these, unless the pod declares them or a flag moves them.
AGENT_PORTS = {
    "metrics-export-port": 8080,
    "dashboard-agent-grpc-port": 29365,
    "runtime-env-agent-port": 29366,
    "dashboard-agent-listen-port": 52365,
}
_HAPROXY_IN_A_COMMAND = re.compile(rf"""^[^#\n]*\b{HAPROXY_VARIABLE}=["']?1\b""", re.MULTILINE)
_GRACE = "terminationGracePeriodSeconds"
_SHORTEST_GRACE = 60


def check(subject: Subject, config: ServeConfig) -> Iterator[Finding]:
    for keys in dict.fromkeys(_where_haproxy_is_on(subject, config)):
        message = (
            f"With {HAPROXY_VARIABLE}, requests bypass rayhelm's hook in Serve's proxy. Kept "
            "connections would then stay with an old pod in an upgrade, and fail when it ends."
        )
        yield error("serve-haproxy", keys, message, "Remove it.")
    for worker in subject.cluster.workers.values():
        probe = subject.find(worker, (*RAY_CONTAINER, "readinessProbe"))
        if probe and config.proxy_location == "EveryNode":
            message = "On a worker the operator replaces this with a probe of Serve's proxy."
            yield warning("ignored-key", probe, message, "Remove it.")
        grace = worker.pod["spec"].get(_GRACE)
        if isinstance(grace, int) and grace < _SHORTEST_GRACE:
            message = (
                f"Serve stops an evicted worker's replicas 20 s before these {grace} s end, "
                "which leaves new ones little time to start."
            )
            fix = "Remove it for the default of 300, or allow a replica's start and 20 s more."
            yield warning("short-grace", subject.where(worker, (*POD, _GRACE)), message, fix)


def _where_haproxy_is_on(subject: Subject, config: ServeConfig) -> Iterator[Keys]:
    for pod_type in subject.cluster.types:
        if {"name": HAPROXY_VARIABLE, "value": "1"} in pod_type.container.get("env", []):
            yield subject.where_variable(pod_type, HAPROXY_VARIABLE)
        if any(map(_HAPROXY_IN_A_COMMAND.search, pod_type.start_commands)):
            yield (start_commands_key(pod_type),)
    keys = ("controller_options", "runtime_env", "env_vars", HAPROXY_VARIABLE)
    if value_at(config.data, keys) == "1":
        yield ("serve", "config", *keys)


def check_ports(subject: Subject, config: ServeConfig) -> Iterator[Finding]:
    """The places are relative to the config."""
    taken = {port: f"Ray's {name} port" for name, port in subject.cluster.ports}
    for pod_type in subject.cluster.types:
        taken |= {port: f"Ray's --{flag}" for flag, port in _rays_ports(pod_type).items()}
    for key, port in (("http_options", config.http_port), ("grpc_options", config.grpc_port)):
        if port in taken:
            message = f"Serve's proxy cannot listen on {port}, which is {taken[port]}."
            yield error("port-collision", (key, "port"), message, "Choose another port.")
        elif port and any(port in worker_ports(each) for each in subject.cluster.types):
            message = f"Ray may give {port} to a worker process before the proxy starts."
            yield warning("port-collision", (key, "port"), message, "Choose one below 10000.")
        taken.setdefault(config.http_port, "its port for HTTP")


def _rays_ports(pod_type: ResolvedType) -> dict[str, int]:
    flags = pod_type.start_flags
    declared = [str(each.get("containerPort")) for each in pod_type.container.get("ports", [])]
    given = {flag: str(port) for flag, port in AGENT_PORTS.items() if str(port) not in declared}
    return {
        flag: int(text)
        for flag, text in (given | flags).items()
        if flag.endswith("-port") and is_port(text)
    }
