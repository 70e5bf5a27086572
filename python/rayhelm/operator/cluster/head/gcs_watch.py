"""Polls one head's GCS, and tells it what `ray status` should show."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from rayhelm.clients.gcs import GcsClient, GcsError, GcsTokenRefused, RayNodeStatus, RayState
from rayhelm.clients.gcs.kills import Kills
from rayhelm.clients.gcs.reports import Failure, Starting
from rayhelm.operator.runtime.background import Background
from rayhelm.planner import NodeType, Plan

# A reply grows with the cluster, so a large one is asked less often. Reading this many nodes a
# second takes about 3% of a core.
_NODES_PER_SECOND = 4000
_SILENCE_SECONDS = 5
# Kills are counted only where work runs, and less often as the GCS's table of processes grows.
_KILLS_SECONDS, _KILLS_BYTES_PER_SECOND = 10, 50_000
_JOBS_SECONDS, _JOBS_PER_SECOND, _UNSEEN_JOBS_SECONDS = 1, 1000, 60


@dataclass(frozen=True)
class Report:
    """What `ray status` and the drivers should be told."""

    plan: Plan
    starting: list[Starting]
    failures: list[Failure]


@dataclass(eq=False)
class HeadWatch(Background):
    client: GcsClient
    token: str | None
    interval: Callable[[], float]
    state: RayState | None = None
    since: float = 0
    polled: float = 0
    silent_since: float = 0
    error: GcsError | None = None
    versions: tuple[str, str] | None = None
    kills: dict[str, Kills] = field(default_factory=dict)
    submitted_jobs: int | None = None
    report: Report | None = None
    config: tuple[list[NodeType], int | None] | None = None
    _sent_report: Report | None = None
    _sent_config: tuple[list[NodeType], int | None] | None = None
    _jobs_counted: float = 0
    _has_worked: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def has_tried(self) -> bool:
        return self.state is not None or self.error is not None

    @property
    def is_refused(self) -> bool:
        return isinstance(self.error, GcsTokenRefused)

    async def _run(self) -> None:
        counting = asyncio.create_task(self._count_kills())
        try:
            while True:
                await self._poll()
                nodes = len(self.state.nodes) if self.state else 0
                await asyncio.sleep(max(self.interval(), nodes / _NODES_PER_SECOND))
        finally:
            counting.cancel()
            await self.client.close()

    async def _count_kills(self) -> None:
        size = 0
        while await self._has_worked.wait():
            await asyncio.sleep(max(_KILLS_SECONDS, size / _KILLS_BYTES_PER_SECOND))
            self._has_worked.clear()
            with suppress(GcsError):
                before, (self.kills, size) = self.kills, await self.client.kills()
                if self.kills != before:
                    self.context.wake()

    async def _poll(self) -> None:
        before, asked = (self.state, type(self.error)), self.context.env.now()
        try:
            self.state, self.error, self.polled = await self.client.state(), None, asked
            self.silent_since = 0
        except GcsError as error:
            self.state, self.error = None, error
            # After one poll has run out of time, the next fail at once for lack of a connection.
            if self.context.env.now() - asked >= _SILENCE_SECONDS:
                self.silent_since = self.silent_since or asked
            self._sent_report = self._sent_config = None
        if before[0] is None:
            self.since = self.context.env.now()
        if before != (self.state, type(self.error)):
            self.context.wake()
        if self.state and any(node.status is RayNodeStatus.RUNNING for node in self.state.nodes):
            self._has_worked.set()
        if self.state and any(node.is_head for node in self.state.nodes):
            # Scaling needs none of it, and the next poll tries again.
            with suppress(GcsError):
                await self._exchange(self.state)

    async def _exchange(self, state: RayState) -> None:
        if (report := self.report) and report != self._sent_report:
            await self.client.report(state, report.plan, report.starting, report.failures)
            self._sent_report = report
        if (config := self.config) and config != self._sent_config:
            await self.client.report_config(*config)
            self._sent_config = config
        await self._count_jobs(state)
        if self.versions is None:
            self.versions = await self.client.versions()
            if self.versions:
                self.context.wake()

    async def _count_jobs(self, state: RayState) -> None:
        """So that the runs' controller need not poll a head that has been sent nothing new."""
        now = self.context.env.now()
        since = now - self._jobs_counted
        if since < max(_JOBS_SECONDS, (self.submitted_jobs or 0) / _JOBS_PER_SECOND):
            return
        nodes = (node for node in state.nodes if node.status is not RayNodeStatus.DEAD)
        has_worked = state.demand.waiting or any(node.idle_seconds < since for node in nodes)
        if has_worked or since > _UNSEEN_JOBS_SECONDS:
            before, self._jobs_counted = self.submitted_jobs, now
            self.submitted_jobs = len(await self.client.job_ids())
            if self.submitted_jobs != (before or 0):
                self.context.wake()
