"""All that one decision is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from rayhelm.gcs import RayNode, RayNodeStatus, RayState
from rayhelm.operator.decision.pod import Fault, Pod
from rayhelm.spec.cluster import Cluster


@dataclass(frozen=True)
class Target:
    """What to run now: the spec, less the parts that the running head could not work with."""

    cluster: Cluster
    hashes: Mapping[str, str]
    """The template hash of each worker type."""
    head_is_outdated: bool = False
    lasting_session: str = ""
    """With Redis, the session that the next head will take over."""


@dataclass(frozen=True)
class Seen:
    target: Target
    pods: Sequence[Pod]
    ray: RayState | None = None
    """None while the head's GCS does not answer."""
    ray_since: float = 0
    """Since when it has answered."""
    ray_error: str = ""
    running_jobs: int | None = None
    """Asked only when it decides whether the head may be replaced."""
    token_refused: bool = False
    token_changed: bool = False
    """The head still accepts a token that is no longer the Secret's."""
    obstacle: Fault | None = None
    """Why no pod can be made."""

    @cached_property
    def head(self) -> Pod | None:
        return live_head(self.pods)

    @cached_property
    def nodes(self) -> dict[str, RayNode]:
        """Ray's node for each pod. Dead nodes stay listed, so a live one wins."""
        nodes = self.ray.nodes if self.ray else ()
        in_order = sorted(nodes, key=lambda node: node.status is not RayNodeStatus.DEAD)
        return {node.pod_name: node for node in in_order}

    @property
    def head_must_go(self) -> bool:
        return self.target.head_is_outdated or self.token_changed

    @cached_property
    def activity(self) -> str | None:
        """What keeps the cluster from being idle, drivers aside."""
        if self.ray is None:
            return "the GCS to answer"
        busy = [node for node in self.ray.nodes if node.status is RayNodeStatus.RUNNING]
        if busy:
            return f"work to end on {busy[0].pod_name or busy[0].ip}{activity_text(busy[0])}"
        return "waiting work to run" if self.ray.demand.waiting else None


def live_head(pods: Sequence[Pod]) -> Pod | None:
    """Return the oldest head that has not ended."""
    heads = [pod for pod in pods if pod.is_head and pod.is_live]
    return min(heads, key=lambda pod: (pod.created, pod.name), default=None)


def activity_text(node: RayNode) -> str:
    return f" ({' '.join(node.activity)})" if node.activity else ""
