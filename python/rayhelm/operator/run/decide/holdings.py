"""What entrypoints reserve for as long as they run, and so keep from all tasks."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from rayhelm.api.cluster import Cluster
from rayhelm.api.demand import Shape
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.operator.run.decide.seen import Member, Why

# What a task asks for unless it says otherwise.
_LEFT_FOR_TASKS = {"CPU": 1}


class Holdings:
    def __init__(self, cluster: Cluster, jobs: Sequence[RayJob]) -> None:
        self._cluster = cluster
        self._held: dict[str, float] = {}
        for job in jobs:
            self.take(job)

    def lacks(self, job: RayJob) -> str | None:
        """A resource of which it would leave too little. The first to ask always gets it."""
        for name, amount in job.resources.items():
            most = _capacity(self._cluster, name) - _LEFT_FOR_TASKS.get(name, 0)
            if name in self._held and self._held[name] + amount > most + 1e-9:
                return name
        return None

    def take(self, job: RayJob) -> None:
        for name, amount in job.resources.items():
            self._held[name] = self._held.get(name, 0) + amount


def blockers(member: Member) -> Mapping[str, Why]:
    """By id, the jobs whose entrypoints hold what tasks wait for, where no worker can come."""
    ray, view = member.ray, member.view
    holders = [job for job in ray.unfinished if job.node and job.resources] if ray else []
    if not ray or not holders or view.is_growing or all(x.reason != "Held" for x in view.waiting):
        return {}
    # An entrypoint that waits for its node shows as a task does.
    entrypoints = Counter(Shape.of(job.resources) for job in ray.unfinished if not job.node)
    for shape in Counter(ray.state.demand.tasks) - entrypoints:
        nodes = [node for node in ray.state.nodes if _fits(shape, node.total, [])]
        in_the_way = {x.node_id: [job for job in holders if job.node == x.node_id] for x in nodes}
        if nodes and not any(_fits(shape, x.total, in_the_way[x.node_id]) for x in nodes):
            ids = sorted(job.id for jobs in in_the_way.values() for job in jobs)
            message = (
                f"Tasks wait for {shape}, which the entrypoints of {', '.join(ids[:5])} hold. "
                "If those wait for the tasks, none will end: stop one, or raise maxWorkers."
            )
            return dict.fromkeys(ids, Why("Blocked", message))
    return {}


def _fits(shape: Shape, total: Mapping[str, float], beside: Sequence[RayJob]) -> bool:
    return all(
        total.get(name, 0) - sum(job.resources.get(name, 0) for job in beside) >= amount
        for name, amount in shape.resources
    )


def _capacity(cluster: Cluster, name: str) -> float:
    """Without bound where only Ray knows, as for what it detects on a node."""
    pods, budget = cluster.most_workers, cluster.spec.max_cost or math.inf
    total = cluster.head.ray_resources.get(name, 0)
    for each in sorted(cluster.workers.values(), key=lambda x: -x.ray_resources.get(name, 0)):
        count = int(min(each.max_workers, pods, budget / each.cost if each.cost else pods))
        total += count * each.ray_resources.get(name, 0)
        pods, budget = pods - count, budget - count * each.cost
    return total or math.inf
