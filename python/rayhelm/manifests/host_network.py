"""What lets several Ray pods share a node's network."""

from rayhelm.api.cluster import ResolvedType, is_port
from rayhelm.api.merge import Json

_AGENT_HTTP = "dashboard-agent-listen-port"
_OF_EVERY_NODE = (
    _AGENT_HTTP,
    "dashboard-agent-grpc-port",
    "metrics-export-port",
    "node-manager-port",
    "object-manager-port",
    "runtime-env-agent-port",
)


def host_network_flags(pod_type: ResolvedType) -> dict[str, str]:
    """A head keeps Ray's usual ports. It declares some, so no two heads get one node."""
    if pod_type.is_head:
        # Ray would take the address of the node's way out, or with none listen on 127.0.0.1.
        return {"node-ip-address": "--node-ip-address=$RAY_HEAD_IP"}
    # The one port of a worker's agents that Ray does not choose freely by default.
    return {_AGENT_HTTP: f"--{_AGENT_HTTP}=0"}


def use_host_network(pod_type: ResolvedType, spec: Json, ray: Json) -> None:
    # Without it the pod asks the node's DNS, which knows no Service.
    spec.setdefault("dnsPolicy", "ClusterFirstWithHostNet")
    # The scheduler keeps pods apart that declare the same port of the host.
    taken = {port.get("containerPort") for c in spec["containers"] for port in c.get("ports", [])}
    values = (pod_type.start_flags.get(flag, "") for flag in _OF_EVERY_NODE)
    fixed = {int(value) for value in values if is_port(value)} - taken - {0}
    ray["ports"] += [{"containerPort": number} for number in sorted(fixed)]
