"""How many more drivers the head has memory for, judged by what such drivers have used."""

import re
from collections.abc import Sequence

from rayhelm.api.cluster import Cluster
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.operator.run.decide.seen import DriverMemory, Reading

_MIB = 2**20
# Ray begins to kill at 95%.
_USABLE_SHARE = 0.9
# Ray's own process beside each entrypoint.
_SUPERVISOR = 80 * _MIB
# What a kind of driver is given until one has ended, or has run for `_SETTLED_SECONDS`.
_UNKNOWN = 450 * _MIB
_SETTLED_SECONDS = 20
_MARGIN = 1.1
# For a head that reports nothing: what Ray itself takes there, and a usual driver.
_RAY_ITSELF, _USUAL = 750 * _MIB, 120 * _MIB
_NOT_YET = DriverMemory(0, 0, 0)


class HeadRoom:
    def __init__(
        self, cluster: Cluster, ray: Reading, on_head: Sequence[RayJob], now: float
    ) -> None:
        memory = ray.memory
        self._drivers = memory.drivers if memory else {}
        self._peaks: dict[str, int] = {}
        for job_id, driver in self._drivers.items():
            job = ray.jobs.get(job_id)
            if job and (job.status == "SUCCEEDED" or driver.seconds >= _SETTLED_SECONDS):
                kind = kind_of(job.entrypoint)
                self._peaks[kind] = max(self._peaks.get(kind, 0), driver.peak)
        limit = memory.limit if memory else float(cluster.head.size.memory)
        self._free = limit * _USABLE_SHARE - (memory.used if memory else _RAY_ITSELF)
        for job in on_head:
            is_settled = job.node and now - job.submitted > _SETTLED_SECONDS
            self._free -= _SUPERVISOR + _USUAL if is_settled and not memory else self._owed_to(job)

    def holds(self, job: RayJob) -> bool:
        return self._owed_to(job) <= self._free

    def take(self, job: RayJob) -> None:
        self._free -= self._owed_to(job)

    def _owed_to(self, job: RayJob) -> float:
        """What it is expected to take beyond what it has."""
        peak = self._peaks.get(kind_of(job.entrypoint))
        expected = _UNKNOWN if peak is None else peak * _MARGIN
        driver = self._drivers.get(job.id, _NOT_YET)
        return max(expected - driver.now, 0) + (0 if driver.now else _SUPERVISOR)


def kind_of(entrypoint: str) -> str:
    """The runs of a sweep differ only in their numbers."""
    return re.sub(r"\d[\d.e-]*", "0", entrypoint)
