"""The script that a Ray container runs, and the `ray start` inside it."""

import base64
import json
import re
import shlex
import textwrap
import zlib
from functools import cache

from rayhelm.api.capacity import RAY_MEMORY_SHARE
from rayhelm.api.cluster import Cluster, ResolvedType, is_port
from rayhelm.api.commands import SWITCHES, WORKER_PORTS, ray_start_flags, with_start_flags
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.manifests.host_network import host_network_flags
from rayhelm.manifests.ipv6 import for_ipv6
from rayhelm.manifests.packages import builds_program
from rayhelm.manifests.parts import program_text
from rayhelm.manifests.serve_proxy import HOOK_MODULE, SCRIPT_FOLDER, grace_seconds
from rayhelm.manifests.storage import storage_program
from rayhelm.manifests.stripping import compacted
from rayhelm.manifests.tls import awaiting_certificate

_SUPERVISOR = "rayhelm.in_pod.supervisor"
# A pod loads them in this order, so each may import only those before it.
_MODULES = (
    *("plan", "processes", "shipping", "node", "shortcuts", "head_shortcuts", "peers", "packages"),
    *("commands", "leaving", "serving", "memory", "fence", "drivers", "dashboard", "messages"),
    *("build", "notes", "build_store", "head"),
)
_OF_A_HEAD = ("head_shortcuts", "dashboard", "messages", "build", "notes", "build_store", "head")
# The API server would write each of the first three as six characters.
_UNESCAPED = bytes.maketrans(b"<>&", b",.:")
_COMMENT = re.compile(r"^ *#.*", re.MULTILINE)
# Left to choose these, a raylet waits for its agents to start and name them, and crashes if that
# takes 15 s, as it does on a busy node. None is in the range of Ray's workers.
_AGENT_PORTS = {
    "metrics-export-port": 8080,
    "dashboard-agent-grpc-port": 29365,
    "runtime-env-agent-port": 29366,
    "dashboard-agent-listen-port": 52365,
}
_WORKER_PORT_FLAGS = {"min-worker-port", "max-worker-port", "worker-port-list"}
_ANY_WORKER_PORTS = {flag: f"--{flag}=0" for flag in ("min-worker-port", "max-worker-port")}
# /dev/shm is the one place that is writable in every Ray pod.
STARTED_FILE = "/dev/shm/rayhelm-started"
_BUSY_FILE = "/dev/shm/rayhelm-busy-until"
_SMALLEST_OBJECT_STORE = 80 * 2**20
# A bare `ray start ... --block` with no command after it.
_FINAL_BLOCK = re.compile(
    r"((?:^|[;\n]|&&)\s*ray\s+start(?:\\\n|[^;&|#\n])*?\s)"
    r"--block(?=(?:[ \t](?:\\\n|[^;&|\n])*)?\s*\Z)"
)


def start_script(cluster: Cluster, pod_type: ResolvedType) -> str:
    mains = ("main", "gcs_store") if cluster.volume and pod_type.is_head else ()
    return script_for(supervisor_plan(cluster, pod_type), *mains)


def trial_script(cluster: Cluster) -> str:
    """It installs the head's `packages`, and does nothing else."""
    plan = supervisor_plan(cluster, cluster.head)
    return script_for(plan._replace(setup_commands=[], start_commands=[]), "trial")


def script_for(plan: Plan, *mains: str) -> str:
    """A few lines of shell, then the plan and the supervisor's code as two comments."""
    is_needed = dict.fromkeys(_OF_A_HEAD, plan.is_head) | {
        "packages": plan.has_packages,
        "peers": plan.has_peers,
        "shipping": bool(plan.storage_program),
        "serving": bool(plan.hook_path),
    }
    modules = (name for name in _MODULES if is_needed.get(name, True))
    shell, code = _supervisor((*modules, *(mains or ["main"])))
    told = json.dumps(plan, ensure_ascii=False, separators=(",", ":"))
    return f"{shell}#{told}\n#{code}\n"


def supervisor_plan(cluster: Cluster, pod_type: ResolvedType) -> Plan:
    agents = agent_ports(pod_type)
    start_commands = _start_commands(cluster, pod_type)
    # On a node's own network, any other program there could have the port and hand out code.
    shares_builds = not cluster.head.pod["spec"].get("hostNetwork")
    has_store = pod_type.is_head and (shares_builds or cluster.spec.packages)

    def forms(command: str, before: str = "") -> list[str]:
        brief = textwrap.shorten(command, 120, placeholder=" ...")
        both = dict.fromkeys([command, for_ipv6(command, is_head=pod_type.is_head)])
        return [brief, *(before + each for each in both)]

    before_start = awaiting_certificate(pod_type) if cluster.tls else ""
    return Plan(
        setup_commands=list(map(forms, pod_type.setup_commands)),
        start_commands=[forms(each, before_start) for each in start_commands],
        is_default_start=not pod_type.start_commands,
        blocks="block" in (ray_start_flags(start_commands) or {}),
        is_head=pod_type.is_head,
        has_peers=pod_type.hosts > 1,
        keeps_state=cluster.keeps_state,
        usage_stats=cluster.spec.usage_stats,
        grace_seconds=grace_seconds(cluster, pod_type),
        gcs_port=cluster.ports.gcs,
        client_port=cluster.ports.client,
        runtime_env_port=agents.get("runtime-env-agent-port"),
        agent_http_port=agents.get("dashboard-agent-listen-port"),
        # A raylet that does not know all of its agents' ports waits for them.
        may_pause_agent=not pod_type.is_head and agents == _AGENT_PORTS,
        started_file=STARTED_FILE,
        busy_file=_BUSY_FILE,
        hook_path=f"{SCRIPT_FOLDER}/{HOOK_MODULE}.py" if cluster.spec.serving else None,
        storage_program=storage_program() if cluster.spec.storage else None,
        has_packages=bool(cluster.spec.packages),
        shares_builds=shares_builds,
        builds_program=builds_program() if has_store else None,
    )


def agent_ports(pod_type: ResolvedType) -> dict[str, int]:
    """Return the ports that we choose: none that the user has chosen, or may be using."""
    spec, flags = pod_type.pod["spec"], pod_type.start_flags
    if spec.get("hostNetwork"):
        return {}
    taken = set(flags.values()) | {
        str(port.get("containerPort"))
        for container in spec["containers"]
        for port in container.get("ports", [])
        if container is not pod_type.container or port.get("name") != "metrics"
    }
    unset = {flag: port for flag, port in _AGENT_PORTS.items() if flag not in flags}
    return {
        flag: port
        for flag, port in unset.items()
        if str(port) not in taken and not _may_go_to_a_worker(port, flags)
    }


def _may_go_to_a_worker(port: int, flags: dict[str, str]) -> bool:
    low = flags.get("min-worker-port", str(WORKER_PORTS[0]))
    high = flags.get("max-worker-port", str(WORKER_PORTS[-1]))
    if "worker-port-list" in flags or not (is_port(low) and is_port(high)):
        return True
    return int(low) <= port <= (int(high) or 65535)


def _start_commands(cluster: Cluster, pod_type: ResolvedType) -> list[str]:
    commands = list(pod_type.start_commands) or [_default_start(cluster, pod_type)]
    needed = {flag: f"--{flag}={port}" for flag, port in agent_ports(pod_type).items()}
    if _takes_a_worker_port(pod_type.start_flags):
        # Today's Ray refuses that. With 0 its workers take any free port, as they did in early 1.x.
        needed |= _ANY_WORKER_PORTS
    if pod_type.pod["spec"].get("hostNetwork"):
        needed |= host_network_flags(pod_type)
        if not pod_type.is_head and not pod_type.start_flags.keys() & _WORKER_PORT_FLAGS:
            needed |= _ANY_WORKER_PORTS
    if pod_type.is_head:
        # It would end all of Ray when only the dashboard has ended. The supervisor blocks instead.
        commands[-1] = _FINAL_BLOCK.sub(r"\1", commands[-1])
        # Ray's own autoscaler would overwrite the operator's reports.
        needed["no-monitor"] = "--no-monitor"
        redis = cluster.spec.fault_tolerance.redis
        if redis and redis.username:
            needed["redis-username"] = '--redis-username="$REDIS_USERNAME"'
        if redis and redis.password_secret:
            needed["redis-password"] = '--redis-password="$REDIS_PASSWORD"'
    return with_start_flags(commands, needed)


def _takes_a_worker_port(flags: dict[str, str]) -> bool:
    ports = (value for flag, value in flags.items() if flag.endswith("port") and is_port(value))
    return not flags.keys() & _WORKER_PORT_FLAGS and any(int(p) in WORKER_PORTS for p in ports)


def _default_start(cluster: Cluster, pod_type: ResolvedType) -> str:
    flags = {"head": "true", "dashboard-host": "0.0.0.0"} if pod_type.is_head else {}
    if pod_type.size.memory and "memory" not in pod_type.container["resources"].get("limits", {}):
        # With no limit to read, Ray would size its object store by the whole node.
        share = int(pod_type.size.memory * (1 - RAY_MEMORY_SHARE))
        flags["object-store-memory"] = str(max(share, _SMALLEST_OBJECT_STORE))
    flags |= pod_type.ray_start_params
    words = ["ray", "start"]
    if not pod_type.is_head and "address" not in flags:
        words.append(f'--address="$RAY_HEAD_IP:{cluster.ports.gcs}"')
    for flag, value in sorted(flags.items()):
        if flag not in SWITCHES:
            words.append(shlex.quote(f"--{flag}={value}"))
        elif value.lower() != "false":
            words.append(f"--{flag}")
    return " ".join(words)


@cache
def _supervisor(modules: tuple[str, ...]) -> tuple[str, str]:
    """Every pod carries it, so it is made small."""

    def read(shell: str) -> str:
        return _COMMENT.sub("", program_text(f"supervisor/{shell}"))

    parts = [read("login.sh")]
    for name in modules:
        parts += f"{_SUPERVISOR}.{name}", compacted(program_text(f"supervisor/{name}.py"))
    code = zlib.compress("\0".join(parts).encode(), 9)
    return read("start.sh"), base64.b85encode(code).translate(_UNESCAPED).decode()
