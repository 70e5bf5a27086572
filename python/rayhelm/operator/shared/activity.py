"""The one answer to "what is running here?", and what each kind of removal makes of it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from enum import Enum

from rayhelm.api.demand import Gang, Shape
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus, RayState
from rayhelm.clients.gcs.use import Use

# Time for every node to learn that the head Service has turned away, and for a job to show.
CLOSED_SECONDS = 5
# A pod that has been idle for this long is left to the node autoscalers.
REST_SECONDS = 60


class Unknown(Enum):
    """Ray has not said. This is no `Activity`, so that nothing can take it for an idle one."""

    UNKNOWN = "unknown"


UNKNOWN = Unknown.UNKNOWN


@dataclass(frozen=True)
class Activity:
    ray: RayState = field(default_factory=RayState)
    use: Use = field(default_factory=Use)
    applications: Sequence[str] | Unknown = ()
    """Serve's. One with no replica has no actor."""

    def keeps_awake(self) -> str | None:
        """Not whether Ray calls a node busy, which it does for its own helper actors too."""
        use, demand = self.use, self.ray.demand
        if users := [*use.actors, *(f"the job {each}" for each in use.jobs)]:
            return min(users)
        if use.drivers:
            return "a driver or a client"
        if self.applications is UNKNOWN:
            return "Serve, whose dashboard does not answer"
        if self.applications:
            return f"the Serve application {min(self.applications)}"
        if demand.waiting or demand.floor:
            return "waiting work" if demand.waiting else "request_resources"
        return next(filter(None, map(reserved_on, self.ray.nodes)), None)

    def keeps_head(self, hopeless: Set[Shape | Gang]) -> str | None:
        """What a head's replacement waits for. Work that is `hopeless` would wait for ever."""
        if busy := busy_node(self.ray):
            return f"work to end on {busy.pod_name or busy.ip}{activity_text(busy)}"
        if not hopeless >= {*self.ray.demand.tasks, *self.ray.demand.gangs}:
            return "waiting work to run"
        count = max(self.use.drivers, len(self.use.jobs))
        return f"{count} running job(s) or client session(s) to end" if count else None

    def keeps_idle_workers(self) -> bool:
        """Whether anybody is left who could send them work."""
        use = self.use
        return bool(use.drivers or use.jobs or use.actors or use.has_serve)

    def keeps_member(self) -> str | None:
        """What a RayService's old cluster waits for. Its actors are taken to be Serve's."""
        jobs, drivers = self.use.jobs, self.use.drivers
        if jobs:
            return f"{len(jobs)} job(s) to end, such as {min(jobs)}"
        return f"{drivers} driver(s) or Ray Client session(s) to end" if drivers else None


def busy_node(ray: RayState) -> RayNode | None:
    return next((node for node in ray.nodes if node.status is RayNodeStatus.RUNNING), None)


def is_at_rest(ray: RayState) -> bool:
    alive = (node for node in ray.nodes if node.status is not RayNodeStatus.DEAD)
    return min((node.idle_seconds for node in alive), default=0) >= REST_SECONDS


def activity_text(node: RayNode) -> str:
    return f" ({' '.join(node.activity)})" if node.activity else ""


def reserved_on(node: RayNode) -> str | None:
    for name, total in node.total.items():
        is_rays_own = name.startswith("node:") or name == "object_store_memory"
        if not is_rays_own and node.available.get(name, 0) < total:
            return f"{name} that is reserved on {node.pod_name}"
    return None
