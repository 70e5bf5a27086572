"""Calls to Ray whose answer no decision waits for. Each is repeated while decisions ask for it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from rayhelm.api import run_marks as marks
from rayhelm.clients.dashboard import DashboardError, RayJob, Submission
from rayhelm.clients.gcs import GcsError
from rayhelm.clients.kube import PODS, ApiError
from rayhelm.operator.run.decide.seen import Member
from rayhelm.operator.run.jobs_watch import JobsWatch
from rayhelm.operator.run.throttle import Throttle
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.runtime.leadership import LeadershipLostError
from rayhelm.operator.shared.connections import RayConnections

_AGAIN_SECONDS, _SEAL_SECONDS = 1, 10
# Ray drops an unused package after ten minutes.
_PIN_SECONDS = 120


@dataclass(eq=False)
class RayCalls:
    context: LoopContext
    connections: RayConnections
    throttle: Throttle
    _calls: dict[object, asyncio.Task[None]] = field(default_factory=dict)

    def stop(self, watch: JobsWatch, job: RayJob) -> None:
        gently = partial(self._ask, watch.dashboard.stop, job.id)
        stop = gently if job.node else partial(watch.cancel_job, job.id)
        self._start(("stop", job.id), _AGAIN_SECONDS, stop)

    def seal(self, watch: JobsWatch, job_id: str) -> None:
        empty = Submission("true", metadata={marks.STOPS: job_id})
        seal = partial(self._ask, watch.dashboard.submit, job_id, empty)
        self._start(("seal", job_id), _SEAL_SECONDS, seal)

    def keep_package(self, watch: JobsWatch, name: str) -> None:
        keep = partial(self._ask, watch.dashboard.keep_package, name)
        self._start(("keep", name), _PIN_SECONDS, keep)

    def wake(self, member: Member) -> None:
        self._start("wake", _AGAIN_SECONDS, partial(self._wake, member))

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()

    async def _wake(self, member: Member) -> None:
        pod = await self.context.api.get(PODS, member.view.waker or "") or {}
        if member.cluster and (address := pod.get("status", {}).get("podIP")):
            port = member.cluster.ports.dashboard
            await self._ask(self.connections.dashboard(address, port, lambda: None).wake)

    async def _ask(self, call: Callable[..., object], *arguments: object) -> None:
        await self.context.pools.calls.run(partial(call, *arguments))

    def _start(self, what: object, seconds: float, call: Callable[[], Awaitable[object]]) -> None:
        async def run() -> None:
            with suppress(DashboardError, GcsError, ApiError, LeadershipLostError):
                self.context.api.term.admit()
                await call()

        if what not in self._calls and self.throttle.allows(what, seconds):
            self._calls[what] = asyncio.create_task(run())
            self._calls[what].add_done_callback(lambda _: self._calls.pop(what))
