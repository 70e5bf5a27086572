"""All that one decision is made from."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.packages import Build
from rayhelm.clients.gcs.kills import Kills
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus, RayState
from rayhelm.operator.cluster.machines.echo import Echo
from rayhelm.operator.cluster.results import Results
from rayhelm.operator.cluster.volume.claim import Claim
from rayhelm.operator.shared.activity import UNKNOWN, Activity, Unknown
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod, by_group, live_head
from rayhelm.state.target import Target

_ALIVE = (RayNodeStatus.IDLE, RayNodeStatus.RUNNING)


@dataclass(frozen=True)
class Certificates:
    """Without `tls`, all is as by default."""

    expires: float | None = None
    renewal: str | None = None
    """Why the next head is to have new ones."""
    must_store: bool = False
    anew: bool = False
    warning: Fault | None = None
    fault: Fault | None = None


@dataclass(frozen=True)
class Seen:
    now: float
    target: Target
    pods: Sequence[Pod]
    """The heads and the workers."""
    image_checks: Sequence[Pod] = ()
    wakers: Sequence[Pod] = ()
    guards: Sequence[Pod] = ()
    waker_states: Mapping[str, str] = field(default_factory=dict)
    """Of those that can be reached."""
    service: Json | None = None
    hosts_service: Json | None = None
    recorded_session: str = ""
    """The cluster's last in Redis, for when the Service and all pods are lost."""
    claim: Claim | None = None
    """Read only where the cluster has, or has had, a volume."""
    generation: int = 0
    invalid: Fault | None = None
    """What is wrong with the latest spec. The target then comes from the last good one."""

    ray: RayState | None = None
    """None while the head's GCS does not answer."""
    ray_since: float = 0
    """Since when it has answered."""
    ray_time: float = 0
    """When it last did."""
    ray_silent_since: float = 0
    """Since when its polls have met with silence, if they have."""
    ray_error: str = ""
    activity: Activity | Unknown = UNKNOWN
    """Asked only where the head may sleep, must go or is at rest, or workers could go early."""
    has_queued_runs: bool = False
    kills: Mapping[str, Kills] = field(default_factory=dict)
    """By the id of their node."""
    drained: Set[str] = frozenset()
    """Pods whose node, Ray says, died of an idle drain."""
    dashboard_is_down: bool = False
    dashboard_is_lost: bool = False
    """It has been down for so long that the head itself will not bring it back."""

    builds: Sequence[Build] = ()
    """Of `packages`, as this head and earlier ones have reported them."""
    is_building: bool = False

    echoes: Mapping[str, Echo | None] = field(default_factory=dict)
    """By machine, while Kubernetes has lost touch with any."""
    has_karpenter: bool = False

    lacks_secret: bool = False
    obstacle: Fault | None = None
    """Why the token or a certificate cannot be had."""
    certificates: Certificates = Certificates()
    token_changed: bool = False
    """The head's token is no longer the Secret's."""
    token_is_lost: bool = False
    """Nor is it any other that we know, so Ray cannot be asked anything."""

    removing: Set[str] = frozenset()
    """Pods whose drain or deletion is under way."""
    results: Results = field(default_factory=Results)

    @property
    def cluster(self) -> Cluster:
        return self.target.cluster

    @cached_property
    def all_pods(self) -> Sequence[Pod]:
        return (*self.pods, *self.image_checks, *self.wakers, *self.guards)

    @cached_property
    def names(self) -> Set[str]:
        return {pod.name for pod in self.all_pods}

    @cached_property
    def head(self) -> Pod | None:
        return live_head(self.pods)

    @cached_property
    def nodes(self) -> Mapping[str, RayNode]:
        """By pod. The hosts of a whole group are all as busy as the busiest of them."""
        nodes = nodes_by_pod(self.ray)
        for hosts in by_group(self.pods).values():
            own = [node for pod in hosts if (node := nodes.get(pod.name)) and node.status in _ALIVE]
            if len(own) == hosts[0].hosts:
                busiest = min(own, key=lambda n: (n.status is RayNodeStatus.IDLE, n.idle_seconds))
                status, seconds = busiest.status, busiest.idle_seconds
                nodes |= {n.pod_name: replace(n, status=status, idle_seconds=seconds) for n in own}
        return nodes

    def runs_on(self, head: Pod) -> bool:
        """Whether its GCS may still listen, where no kubelet is heard that would end it."""
        if not (head.is_head and head.is_unheard and head.started) or head.is_lost:
            return False
        echo = self.echoes.get(head.machine)
        return echo is None or echo.has_gcs

    def is_idle(self, pod: Pod) -> bool:
        node = self.nodes.get(pod.name)
        return node is not None and node.status is RayNodeStatus.IDLE

    @property
    def survivors(self) -> list[Pod]:
        """The workers of a RayService that go on answering requests if they have no head."""
        if not self.cluster.spec.serving or self.cluster.keeps_state:
            return []
        return [pod for pod in self.pods if pod.is_running_worker]

    @property
    def head_is_up(self) -> bool:
        node = self.nodes.get(self.head.name) if self.head and self.head.ready else None
        return node is not None and node.status in _ALIVE

    @property
    def head_is_outdated(self) -> bool:
        return self.target.head_is_outdated or self.token_changed or self.renews_certificates

    @property
    def renews_certificates(self) -> bool:
        """Not while a head starts: beside workers that outlived the last, it has the old ones."""
        return bool(self.certificates.renewal and self.head and self.head.came_up)

    @property
    def head_must_go(self) -> bool:
        return self.head_is_outdated or self.dashboard_is_lost

    @property
    def selector(self) -> dict[str, str]:
        """The head Service's."""
        return dict(self.service["spec"].get("selector", {})) if self.service else {}

    @cached_property
    def is_closed(self) -> bool:
        """New connections do not reach the head."""
        return self.selector.get(labels.COMPONENT) == labels.waker_component(self.cluster.name)

    def is_selected(self, waker: Pod) -> bool:
        return self.is_closed and self.selector.get(labels.WAKER_ID, "") == waker.waker_id


def nodes_by_pod(ray: RayState | None) -> dict[str, RayNode]:
    """Dead nodes stay listed, so a live one wins."""
    in_order = sorted(ray.nodes if ray else (), key=lambda n: n.status is not RayNodeStatus.DEAD)
    return {node.pod_name: node for node in in_order}
