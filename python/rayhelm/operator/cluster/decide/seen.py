"""All that one decision is made from."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.clients.gcs.kills import Kills
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus, RayState
from rayhelm.clients.gcs.use import Use
from rayhelm.operator.cluster.decide.outcome import Outcome
from rayhelm.operator.cluster.target import Target
from rayhelm.operator.shared.pod import Fault, Pod, by_group

_ALIVE = (RayNodeStatus.IDLE, RayNodeStatus.RUNNING)


@dataclass(frozen=True)
class Seen:
    target: Target
    pods: Sequence[Pod]
    """The heads and the workers."""
    ray: RayState | None = None
    """None while the head's GCS does not answer."""
    ray_since: float = 0
    """Since when it has answered."""
    ray_time: float = 0
    """When it last did."""
    ray_error: str = ""
    running_jobs: int | None = None
    """Asked only when it decides whether the head may be replaced."""
    kills: Mapping[str, Kills] = field(default_factory=dict)
    """By the id of their node."""
    token_changed: bool = False
    """The head's token is no longer the Secret's."""
    token_is_lost: bool = False
    """Nor is it any other that we know, so Ray cannot be asked anything."""
    obstacle: Fault | None = None
    """Why the token cannot be had."""
    generation: int = 0
    invalid: Fault | None = None
    """What is wrong with the latest spec. The target then comes from the last good one."""
    lacks_secret: bool = False
    service: Json | None = None
    hosts_service: Json | None = None
    image_checks: Sequence[Pod] = ()
    wakers: Sequence[Pod] = ()
    waker_states: Mapping[str, str] = field(default_factory=dict)
    """Of those that can be reached."""
    use: Use | None = None
    """Asked only of a cluster that may sleep."""
    dashboard_is_down: bool = False
    dashboard_is_lost: bool = False
    """It has been down for so long that the head's own script will not bring it back."""
    removing: Set[str] = frozenset()
    """Pods whose drain or deletion is under way."""
    drained: Set[str] = frozenset()
    """Pods whose node, Ray says, died of an idle drain."""
    outcome: Outcome = field(default_factory=Outcome)
    head: Pod | None = field(init=False)
    nodes: Mapping[str, RayNode] = field(init=False)
    """By pod. The hosts of a whole group are all as busy as the busiest of them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "head", live_head(self.pods))
        object.__setattr__(self, "nodes", _by_groups(nodes_by_pod(self.ray), self.pods))

    @property
    def survivors(self) -> list[Pod]:
        """The workers of a RayService that go on answering requests if they have no head."""
        spec = self.target.cluster.spec
        if not spec.serving or spec.fault_tolerance.redis:
            return []
        return [pod for pod in self.pods if not pod.is_head and pod.is_live and pod.started]

    @property
    def head_is_up(self) -> bool:
        node = self.nodes.get(self.head.name) if self.head and self.head.ready else None
        return node is not None and node.status in _ALIVE

    @property
    def selector(self) -> dict[str, str]:
        """The head Service's."""
        return dict(self.service["spec"].get("selector", {})) if self.service else {}

    @property
    def is_closed(self) -> bool:
        """New connections do not reach the head."""
        return self.selector.get(labels.COMPONENT) == labels.waker_component(
            self.target.cluster.name
        )

    def is_selected(self, waker: Pod) -> bool:
        return self.is_closed and self.selector.get(labels.WAKER_ID, "") == waker.waker_id

    @property
    def head_is_outdated(self) -> bool:
        return self.target.head_is_outdated or self.token_changed

    @property
    def head_must_go(self) -> bool:
        return self.head_is_outdated or self.dashboard_is_lost


def live_head(pods: Sequence[Pod]) -> Pod | None:
    """Return the oldest head that has not ended."""
    heads = [pod for pod in pods if pod.is_head and pod.is_live]
    return min(heads, key=lambda pod: (pod.created, pod.name), default=None)


def nodes_by_pod(ray: RayState | None) -> dict[str, RayNode]:
    """Dead nodes stay listed, so a live one wins."""
    in_order = sorted(ray.nodes if ray else (), key=lambda n: n.status is not RayNodeStatus.DEAD)
    return {node.pod_name: node for node in in_order}


def _by_groups(nodes: dict[str, RayNode], pods: Sequence[Pod]) -> dict[str, RayNode]:
    for hosts in by_group(pods).values():
        own = [node for pod in hosts if (node := nodes.get(pod.name)) and node.status in _ALIVE]
        if len(own) == hosts[0].hosts:
            busiest = min(own, key=lambda n: (n.status is RayNodeStatus.IDLE, n.idle_seconds))
            status, idle_seconds = busiest.status, busiest.idle_seconds
            nodes |= {n.pod_name: replace(n, status=status, idle_seconds=idle_seconds) for n in own}
    return nodes


def busy_node(ray: RayState) -> RayNode | None:
    return next((node for node in ray.nodes if node.status is RayNodeStatus.RUNNING), None)


def activity_text(node: RayNode) -> str:
    return f" ({' '.join(node.activity)})" if node.activity else ""
