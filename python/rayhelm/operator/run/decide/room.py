"""Whether a cluster has room for one more run."""

from collections.abc import Sequence
from typing import NamedTuple

from rayhelm.api.cluster import Cluster
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.operator.run.decide.head_room import HeadRoom
from rayhelm.operator.run.decide.holdings import Holdings
from rayhelm.operator.run.decide.seen import Reading

_PLACE, _HEAD = "(a place)", "(the head)"
_FRESH_SECONDS = 3
# Drivers that start together share the head's cores, and each would only begin later.
_STARTS_PER_CORE, _START_SECONDS = 2, 5


class Lack(NamedTuple):
    need: str
    """One of `Room.needs`."""
    text: str


class Room:
    """`jobs` are all that run or are on their way, whoever sent them. Others run `elsewhere`."""

    def __init__(
        self, cluster: Cluster, ray: Reading, jobs: Sequence[RayJob], elsewhere: int, now: float
    ) -> None:
        self._cluster, self._ray, self._now = cluster, ray, now
        self._count = len(jobs) + elsewhere
        self._on_head = [job for job in jobs if self._is_for_head(job)]
        self._memory = HeadRoom(cluster, ray, self._on_head, now)
        self._holdings = Holdings(cluster, jobs)

    def needs(self, job: RayJob) -> list[str]:
        """A run passes those before it only if they wait for none of these."""
        return [_PLACE, *[_HEAD] * self._is_for_head(job), *job.resources]

    def lack_of(self, job: RayJob) -> Lack | None:
        most = self._cluster.spec.max_concurrent_runs
        if most and self._count >= most:
            return Lack(_PLACE, f"another run to end, since maxConcurrentRuns is {most}")
        if name := self._holdings.lacks(job):
            return Lack(
                name, f"{name}, of which other runs' entrypoints hold all that can be spared"
            )
        # The first always gets its try, however small or full the head is.
        if self._is_for_head(job) and self._on_head and not self._head_takes(job):
            return Lack(_HEAD, "room on the head, whose memory bounds how many drivers run at once")
        return None

    def take(self, job: RayJob) -> None:
        self._count += 1
        self._holdings.take(job)
        if self._is_for_head(job):
            self._on_head.append(job)
            self._memory.take(job)

    def _head_takes(self, job: RayJob) -> bool:
        recent = self._now - _START_SECONDS
        starting = sum(not each.node and each.submitted > recent for each in self._on_head)
        is_calm = starting < _STARTS_PER_CORE * max(float(self._cluster.head.size.cpu), 1)
        is_measured = self._now - self._ray.memory_asked < _FRESH_SECONDS
        return is_calm and is_measured and self._memory.holds(job)

    def _is_for_head(self, job: RayJob) -> bool:
        if job.node:
            return job.node == self._ray.head_node
        has = self._cluster.head.ray_resources
        return all(has.get(name, 0) >= amount for name, amount in job.resources.items())
