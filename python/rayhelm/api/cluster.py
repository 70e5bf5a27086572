"""A cluster with every default applied: what the pod builders, the planner and the rules read."""

import re
from dataclasses import dataclass
from typing import Any

from rayhelm.api import labels, tpu
from rayhelm.api.capacity import Size, resources_in_flags
from rayhelm.api.commands import ray_start_flags
from rayhelm.api.merge import Json
from rayhelm.api.model import (
    DEFAULT_HEAD_TYPE,
    DEFAULT_WORKER_TYPE,
    ClusterSpec,
    GcsVolume,
    PodSettings,
    PodType,
    Tls,
)
from rayhelm.api.serve import RayServiceSpec, Serve
from rayhelm.api.status import Ports
from rayhelm.api.template import pod_template

DEFAULT_HEAD_MEMORY = "2Gi"
DEFAULT_WORKER_MEMORY = "1Gi"
DEFAULT_MAX_WORKERS = 3
# One answer costs the GCS about 0.3 ms, so this holds them all under a tenth of a core.
_PERIOD_MS_PER_WORKER = 5
_SHORTEST_PERIOD_MS, _RAYS_PERIOD_MS = 100, 1000
DEFAULT_IDLE_MINUTES = 5
# The next step of the upgrade waits for the room that an idle worker takes.
_IDLE_SECONDS_IN_A_SURGE = 3
_PORT_FLAGS = {"gcs": "port", "client": "ray-client-server-port", "dashboard": "dashboard-port"}


@dataclass(frozen=True)
class ResolvedType:
    """A pod type in one role."""

    name: str
    is_head: bool
    pod: Json
    """The Pod that the user asks for, before `rayhelm.manifests` makes it run Ray."""
    size: Size
    ray_resources: dict[str, float]
    ray_labels: dict[str, str]
    ray_start_params: dict[str, str]
    setup_commands: tuple[str, ...]
    start_commands: tuple[str, ...]
    """The user's own; empty for the default `ray start`."""
    cost: float
    priority: int
    min_workers: int
    max_workers: int
    idle_seconds: float
    goes_when_deserted: bool = False
    """No timeout is set, so it goes sooner once nobody uses the cluster."""
    spare_workers: int = 0
    hosts: int = 1
    topology_key: str = ""
    queue: str = ""

    @property
    def container(self) -> Json:
        container: Json = self.pod["spec"]["containers"][0]
        return container

    def limit(self, resource: str) -> str:
        """The Ray container's, as written, or "0" where it has none."""
        return str(self.container["resources"].get("limits", {}).get(resource, "0"))

    @property
    def fixed_pod(self) -> Json:
        """Without the labels and annotations that can be patched onto a running pod."""
        annotations = self.pod["metadata"].get("annotations", {}).items()
        fixed = {k: v for k, v in annotations if k.startswith(labels.APPARMOR_PREFIX)}
        return {**self.pod, "metadata": {"annotations": fixed} if fixed else {}}

    @property
    def image(self) -> str:
        return str(self.container["image"])

    @property
    def tpu_chips(self) -> int:
        return self.size.other_accelerators.get("TPU", 0)

    @property
    def tpu_slice(self) -> tpu.Slice | None:
        return tpu.Slice.of(self.pod["spec"]) if self.tpu_chips else None

    @property
    def start_flags(self) -> dict[str, str]:
        """The flags that the user gives `ray start`, one way or the other."""
        return _start_flags(self.start_commands, self.ray_start_params)


@dataclass(frozen=True)
class Cluster:
    name: str
    spec: ClusterSpec
    head: ResolvedType
    workers: dict[str, ResolvedType]
    ports: Ports

    @property
    def types(self) -> list[ResolvedType]:
        return [self.head, *self.workers.values()]

    @property
    def serve(self) -> Serve | None:
        """Set where this is a RayService."""
        return self.spec.serve if isinstance(self.spec, RayServiceSpec) else None

    @property
    def token_secret(self) -> tuple[str, str] | None:
        """The name and the key of the token's Secret, or None with authentication off."""
        auth = self.spec.auth
        if not auth.enabled:
            return None
        if auth.existing_secret:
            return auth.existing_secret, auth.existing_secret_key
        return labels.token_secret_name(self.name), labels.TOKEN_KEY

    @property
    def tls(self) -> Tls | None:
        given = self.spec.tls
        return Tls() if given is True else given if given and given.enabled else None

    @property
    def tls_authority(self) -> str | None:
        """The user's Secret, or else a word that no Secret can be named."""
        return (self.tls.existing_secret or "Ours") if self.tls else None

    @property
    def has_redis(self) -> bool:
        return self.spec.fault_tolerance.redis is not None

    @property
    def volume(self) -> GcsVolume | None:
        return self.spec.fault_tolerance.volume

    @property
    def keeps_state(self) -> bool:
        """The next head takes over from the last, so workers and detached actors outlive it."""
        return self.has_redis or self.volume is not None

    @property
    def fixed_volume(self) -> Json | None:
        """Without its size, which grows under a running head."""
        return {"class": self.volume.storage_class_name} if self.volume else None

    @property
    def fixed_serving(self) -> Json | None:
        """Without the share of the replicas, which changes in each step of an upgrade."""
        if (serving := self.spec.serving) is None:
            return None
        return serving.model_dump(exclude={"capacity_percent"}, exclude_defaults=True)

    @property
    def has_groups(self) -> bool:
        return any(each.hosts > 1 for each in self.workers.values())

    @property
    def most_workers(self) -> int:
        """What the types' limits and the cluster's allow together."""
        of_types = sum(each.max_workers for each in self.workers.values())
        return of_types if self.spec.max_workers is None else min(of_types, self.spec.max_workers)

    @property
    def demand_period_ms(self) -> int:
        """How often the GCS asks each node for its demand: as often as its CPU can spare."""
        affordable = self.most_workers * _PERIOD_MS_PER_WORKER
        return min(max(affordable, _SHORTEST_PERIOD_MS), _RAYS_PERIOD_MS)


def resolve(name: str, spec: ClusterSpec) -> Cluster:
    """Apply the defaults. Raises KeyError if `headPodType` does not exist; checks nothing else."""
    types = {pod_type.name: pod_type for pod_type in spec.pod_types}
    if spec.head_pod_type == DEFAULT_HEAD_TYPE and DEFAULT_HEAD_TYPE not in types:
        head_type = PodType.model_validate(
            {"name": DEFAULT_HEAD_TYPE, "memory": DEFAULT_HEAD_MEMORY, "rayResources": {"CPU": 0}}
        )
    else:
        head_type = types[spec.head_pod_type]
    worker_types = [
        pod_type
        for pod_type in types.values()
        if pod_type is not head_type or pod_type.max_workers or pod_type.min_workers
    ]
    if not worker_types and head_type.name != DEFAULT_WORKER_TYPE:
        worker_types = [PodType.model_validate({"name": DEFAULT_WORKER_TYPE})]
    head = _resolve_type(spec, head_type, is_head=True)
    workers = {each.name: _resolve_type(spec, each, is_head=False) for each in worker_types}
    flags = head.start_flags
    moved = {port: flags.get(flag, "") for port, flag in _PORT_FLAGS.items()}
    ports = Ports(**{port: int(text) for port, text in moved.items() if is_port(text)})
    return Cluster(name, spec, head, workers, ports)


def share_of(workers: int, percent: int, hosts: int) -> int:
    """A part of them, in whole groups."""
    return workers if percent == 100 else workers * percent // 100 // hosts * hosts


def is_port(flag_value: str) -> bool:
    """False for a shell variable, say, whose value only the pod knows."""
    return re.fullmatch(r"[0-9]{1,5}", flag_value) is not None


def _start_flags(commands: tuple[str, ...], params: dict[str, str]) -> dict[str, str]:
    return (ray_start_flags(commands) or {}) if commands else params


def _resolve_type(spec: ClusterSpec, own: PodType, *, is_head: bool) -> ResolvedType:
    layers: list[PodSettings] = [spec.pod_defaults, own] if spec.pod_defaults else [own]

    def last(key: str, default: Any) -> Any:
        values = (getattr(layer, key) for layer in reversed(layers))
        return next((value for value in values if value is not None), default)

    def merged(key: str) -> dict[str, Any]:
        return {k: v for layer in layers for k, v in (getattr(layer, key) or {}).items()}

    pod = pod_template(spec, layers, DEFAULT_HEAD_MEMORY if is_head else DEFAULT_WORKER_MEMORY)
    size = Size.of(pod["spec"]["containers"][0])
    commands = tuple(spec.head_start_ray_commands if is_head else spec.worker_start_ray_commands)
    params = {flag.lstrip("-"): value for flag, value in merged("ray_start_params").items()}
    declared = resources_in_flags(_start_flags(commands, params))
    if commands:
        # As in 1.x, the pod's size wins over a start command, which all types of a role share.
        sized = {name: amount for name, amount in size.ray_resources.items() if amount}
        resources = size.ray_resources | declared | sized | merged("ray_resources")
    else:
        resources = size.ray_resources | declared | merged("ray_resources")
    stated = declared | merged("ray_resources")
    resources |= {
        name: count
        for name, count in size.other_accelerators.items()
        if name not in stated and not resources.get(name)
    }
    min_workers = 0 if is_head else last("min_workers", 0)
    hosts = 1 if is_head else last("hosts", 1)
    most_groups = DEFAULT_MAX_WORKERS if spec.max_workers is None else spec.max_workers // hosts
    worker_setup = [] if is_head else last("worker_setup_commands", [])
    share = spec.serving.capacity_percent if spec.serving else 100
    idle_minutes = last("idle_timeout_minutes", spec.idle_timeout_minutes)
    idle_seconds = 60 * (DEFAULT_IDLE_MINUTES if idle_minutes is None else idle_minutes)
    return ResolvedType(
        name=own.name,
        is_head=is_head,
        pod=pod,
        size=size,
        ray_resources={name: float(amount) for name, amount in resources.items()},
        ray_labels=merged("ray_labels"),
        ray_start_params=params,
        setup_commands=(*last("setup_commands", []), *worker_setup),
        start_commands=commands,
        cost=last("cost", size.default_cost),
        priority=last("priority", 0),
        min_workers=share_of(min_workers, share, hosts),
        max_workers=0 if is_head else last("max_workers", max(most_groups * hosts, min_workers)),
        spare_workers=0 if is_head or share < 100 else last("spare_workers", 0),
        idle_seconds=idle_seconds if share == 100 else min(idle_seconds, _IDLE_SECONDS_IN_A_SURGE),
        goes_when_deserted=idle_minutes is None and not spec.serving,
        hosts=hosts,
        topology_key=last("topology_key", "") if hosts > 1 else "",
        queue=own.queue or "" if is_head else last("queue", ""),
    )
