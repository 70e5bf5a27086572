"""Polls one head for its jobs, its nodes, its memory and who works where."""

import asyncio
import json
import math
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from rayhelm.clients.dashboard import Dashboard, DashboardError, RayJob
from rayhelm.clients.gcs import GcsClient, GcsError, RayNodeStatus
from rayhelm.in_pod.supervisor.plan import CUT_OFF, REPORT_FILE
from rayhelm.operator.run.decide.endings import KILLED_CODE
from rayhelm.operator.run.decide.seen import DriverMemory, HeadMemory, Reading
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.runtime.waiting import wait_at_most
from rayhelm.operator.shared.head_token import HeadGcs
from rayhelm.state.pod import Pod

_IDS_SECONDS, _NODES_SECONDS = 2, 0.5
# Replies grow with the cluster, so a large one is asked less often.
_NODES_PER_SECOND, _IDS_PER_SECOND = 1000, 2000
_MEMORY_SECONDS = 0.25
_NEW_NODES_ASKED, _NODES_ASKED = 50, 2
_LONGEST_MESSAGE = 20_000


@dataclass(eq=False)
class JobsWatch(Background):
    head: Pod
    gcs: HeadGcs
    dashboard: Dashboard
    pause: float = math.inf
    """Between two polls. A head that has nothing going on is left alone."""
    expected: Set[str] = frozenset()
    """The ids that have been sent."""
    reading: Reading | None = None
    has_tried: bool = False
    _known: Mapping[str, RayJob] = field(default_factory=dict)
    _memory: tuple[HeadMemory | None, float] = None, 0
    _users: dict[str, Mapping[str, int]] = field(default_factory=dict)
    _ids_due: float = 0
    _nodes_due: float = 0
    _nudged: asyncio.Event = field(default_factory=asyncio.Event)
    _memory_wanted: asyncio.Event = field(default_factory=asyncio.Event)

    def steer(self, pause: float, expected: Set[str], needs_memory: bool) -> None:
        if pause < self.pause or expected - self.expected:
            self._nudged.set()
        self.pause, self.expected = pause, expected
        (self._memory_wanted.set if needs_memory else self._memory_wanted.clear)()

    async def cancel_job(self, job_id: str) -> None:
        async with self.gcs.client() as client:
            await client.cancel_job(job_id)

    async def _run(self) -> None:
        beside = [asyncio.create_task(each) for each in (self._keep_memory(), self._keep_users())]
        try:
            while True:
                self._nudged.clear()
                try:
                    async with self.gcs.client() as client:
                        self._publish(await self._poll(client))
                except GcsError:
                    self._publish(None)
                await wait_at_most(self._nudged, min(self.pause, 3600))
        finally:
            for task in beside:
                task.cancel()
            await self.gcs.close()

    async def _poll(self, client: GcsClient) -> Reading:
        now, last, known = self.context.env.now(), self.reading, self._known
        wanted = {*self.expected, *(job.id for job in known.values() if not job.is_over)}
        if now >= self._ids_due or not last:
            ids = await client.job_ids()
            self._ids_due = now + max(_IDS_SECONDS, len(ids) / _IDS_PER_SECOND)
            known = {each: known[each] for each in ids if each in known}
            wanted |= {*ids} - known.keys()
        found = {job.id: _brief(job) for job in await client.jobs(sorted(wanted))}
        found = _with_drivers(found, {x for x in found if x in known and known[x].has_driver})
        news = [job for job in found.values() if job != known.get(job.id)]
        # After the jobs, so that a node whose death has failed one shows as dead.
        if last and not news and now < self._nodes_due:
            state = last.state
        else:
            state = await client.state()
            self._nodes_due = now + max(_NODES_SECONDS, len(state.nodes) / _NODES_PER_SECOND)
        if not any(node.is_head and node.pod_name == self.head.name for node in state.nodes):
            raise GcsError(f"the head at {self.head.ip} is not {self.head.name}")
        if state.demand.waiting and any(x.node and not x.has_driver for x in found.values()):
            found = _with_drivers(found, await client.connected_jobs())
        reading = Reading(self.head, now, {**known, **found}, state)
        if any(map(_may_have_been_killed, news)):
            # Time for the head's supervisor to note a kill.
            await asyncio.sleep(2 * _MEMORY_SECONDS)
            await self._read_memory(reading)
        self._known = reading.jobs
        return reading

    def _publish(self, reading: Reading | None) -> None:
        before, had_tried, (memory, asked) = self.reading, self.has_tried, self._memory
        self.has_tried = True
        self.reading = reading and replace(
            reading, memory=memory, memory_asked=asked, users=self._users
        )
        was_stale = before and reading and reading.asked - before.asked > _IDS_SECONDS
        jobs = [each.jobs if each else None for each in (before, reading)]
        if not had_tried or was_stale or jobs[0] != jobs[1]:
            self.context.wake()

    async def _keep_memory(self) -> None:
        while await self._memory_wanted.wait():
            is_read = self.reading and await self._read_memory(self.reading)
            if self.reading:
                self._publish(self.reading)
                self.context.wake()
            await asyncio.sleep(max(_MEMORY_SECONDS, min(self.pause, 2)) if is_read else 1)

    async def _read_memory(self, reading: Reading) -> bool:
        asked = self.context.env.now()
        read = partial(self.dashboard.log_file, reading.head_node or "", REPORT_FILE)
        try:
            report = json.loads(await self.context.pools.calls.run(read))
            drivers = {name: DriverMemory(*each) for name, each in report["drivers"].items()}
            memory = HeadMemory(report["limit"], report["used"], drivers, report["lastKill"])
        except (DashboardError, ValueError, KeyError, TypeError):
            # A head that has reported before must do so again before it is given more.
            if self._memory[0] is None:
                self._memory = None, asked
            return False
        self._memory = memory, asked
        return True

    async def _keep_users(self) -> None:
        """Asks a worker soon after it turns busy, and then in turn with the others."""
        while True:
            await asyncio.sleep(_NODES_SECONDS if self.expected else _IDS_SECONDS)
            nodes = self.reading.state.nodes if self.reading and self.expected else ()
            busy = {x.node_id for x in nodes if x.status is RayNodeStatus.RUNNING and not x.is_head}
            self._users = users = {node: x for node, x in self._users.items() if node in busy}
            new = sorted(busy - users.keys())[:_NEW_NODES_ASKED]
            for node in new or list(users)[:_NODES_ASKED]:
                found = None
                with suppress(GcsError):
                    async with self.gcs.client() as client:
                        found = await client.jobs_on(node)
                # Between two short tasks nobody works there.
                last = users.pop(node, {})
                users[node] = found or last


def _brief(job: RayJob) -> RayJob:
    """The message of an entrypoint's own failure only repeats its log."""
    if job.exit_code is None:
        return replace(job, message=job.message[:_LONGEST_MESSAGE])
    return replace(job, message=CUT_OFF if CUT_OFF in job.message else "")


def _with_drivers(jobs: Mapping[str, RayJob], connected: Set[str]) -> dict[str, RayJob]:
    return {
        name: replace(x, has_driver=x.has_driver or name in connected) for name, x in jobs.items()
    }


def _may_have_been_killed(job: RayJob) -> bool:
    return job.status == "FAILED" and bool(job.node) and job.shell_code in (None, KILLED_CODE)
