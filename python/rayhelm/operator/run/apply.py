"""Carries out a decision. A step that fails is decided anew."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.clients.dashboard import DashboardError, RayJob, Submission
from rayhelm.clients.gcs import GcsError
from rayhelm.clients.kube import PODS, ApiError
from rayhelm.clients.kube.outage import Outage
from rayhelm.operator.run.chart_jobs import ChartJobs
from rayhelm.operator.run.decide import Decision
from rayhelm.operator.run.decide.adoption import record_name, unrecorded
from rayhelm.operator.run.decide.progress import Order, Progress
from rayhelm.operator.run.decide.seen import Member, Reading, Run, Seen
from rayhelm.operator.run.jobs_watch import JobsWatch
from rayhelm.operator.run.observe import Observer
from rayhelm.operator.run.records import Records
from rayhelm.operator.run.sender import Sender, package_of
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.runtime.leadership import LeadershipLostError

Step = Callable[[], Awaitable[object]]
# The rest follow with the next decision, which these very writes bring about.
_MOST_WRITES = 16
_AGAIN_SECONDS = 1
# Ray drops an unused package after ten minutes.
_PIN_SECONDS = 120
_LONGEST_ENTRYPOINT = 4096


@dataclass(eq=False)
class Applier:
    context: LoopContext
    observer: Observer
    records: Records
    on_filed: Callable[[], None]

    def __post_init__(self) -> None:
        self.sender = Sender(self.context, self.records)
        self._jobs = ChartJobs(self.context, self.records)
        self._recorded: set[tuple[str, str]] = set()
        self._due: dict[object, float] = {}
        self._calls: dict[object, asyncio.Task[None]] = {}
        self._outage = Outage(f"Keeping the runs of {self.context.key}")

    async def apply(self, seen: Seen, decision: Decision) -> None:
        watches = {
            name: watch
            for name, member in seen.members.items()
            if (watch := self.observer.links[member.view.uid].watch)
        }
        self._forget_all_but(seen)
        steps = [*self._writes(seen, decision, watches), *self._new_records(seen)]
        await asyncio.gather(self._send(seen, decision, watches), *map(self._try, steps))
        await asyncio.gather(
            *(self._try(partial(self._jobs.tell, *x)) for x in self._jobs.pods(seen))
        )
        for member, job in decision.strays:
            self._stop(watches[member.view.name], job)
        for member, job in decision.inherited:
            self._seal(watches[member.view.name], job.id)
        if decision.needs_head and seen.entrance and seen.entrance.view.waker:
            self._in_background("wake", _AGAIN_SECONDS, partial(self._wake, seen.entrance))
        if seen.entrance and (watch := watches.get(seen.entrance.view.name)):
            for name in filter(None, map(package_of, seen.runs)):
                keep = partial(self._ask, watch.dashboard.keep_package, name)
                self._in_background(("keep", name), _PIN_SECONDS, keep)

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()

    async def _send(self, seen: Seen, decision: Decision, watches: Mapping[str, JobsWatch]) -> None:
        """One after the other, so that Ray gets them in their order."""
        for each in (each for each in decision.runs if Order.SEND in each.orders):
            dashboard = watches[each.status.attempts[-1].cluster].dashboard
            if not await self.sender.send(each, seen, dashboard):
                return

    def _writes(
        self, seen: Seen, decision: Decision, watches: Mapping[str, JobsWatch]
    ) -> Iterator[Step]:
        due = []
        for each in (each for each in decision.runs if Order.SEND not in each.orders):
            if self.records.is_due(each.run, each.status):
                due.append(partial(self._write, each, seen, watches))
            elif each.run.status.is_final and not self.observer.logs.awaits(each.run):
                if self._is_due(("file", each.run.uid), _AGAIN_SECONDS):
                    due.append(partial(self._file_away, each.run, seen))
            else:
                self._give_orders(each, seen, watches)
        return iter(due[:_MOST_WRITES])

    async def _write(self, each: Progress, seen: Seen, watches: Mapping[str, JobsWatch]) -> None:
        # The reason for a stop is stored first, or the attempt's end would be taken for a failure.
        if await self.records.write(each.run, each.status, seen):
            self._give_orders(each, seen, watches)

    def _give_orders(self, each: Progress, seen: Seen, watches: Mapping[str, JobsWatch]) -> None:
        if not {Order.STOP, Order.SEAL} & {*each.orders}:
            return
        attempt = each.status.attempts[-1]
        watch, ray = watches[attempt.cluster], seen.members[attempt.cluster].ray
        if Order.SEAL in each.orders:
            self._seal(watch, attempt.id)
        if Order.STOP in each.orders and ray:
            self._stop(watch, ray.jobs[attempt.id])

    def _seal(self, watch: JobsWatch, job_id: str) -> None:
        empty = Submission("true", metadata={marks.STOPS: job_id})
        seal = partial(self._ask, watch.dashboard.submit, job_id, empty)
        self._in_background(("seal", job_id), 10 * _AGAIN_SECONDS, seal)

    def _stop(self, watch: JobsWatch, job: RayJob) -> None:
        gently = partial(self._ask, watch.dashboard.stop, job.id)
        stop = gently if job.node else partial(watch.cancel_job, job.id)
        self._in_background(("stop", job.id), _AGAIN_SECONDS, stop)

    async def _file_away(self, run: Run, seen: Seen) -> None:
        if await self.records.file_away(run, seen):
            self.on_filed()

    def _new_records(self, seen: Seen) -> Iterator[Step]:
        jobs = sorted((x for x in seen.jobs.values() if not x.record), key=lambda x: x.created)
        due = (job for job in jobs if self._is_due(("job", job.uid), _AGAIN_SECONDS))
        yield from (partial(self._jobs.record, job) for job in islice(due, _MOST_WRITES))
        others = unrecorded(seen, self._recorded)
        new = (x for x in others if self._is_due(("record", x[1].id), 10 * _AGAIN_SECONDS))
        yield from (partial(self._record, seen, *each) for each in islice(new, _MOST_WRITES))

    async def _record(self, seen: Seen, ray: Reading, job: RayJob) -> None:
        release, user = self.records.release_of(seen), job.metadata.get(marks.USER)
        notes = {marks.RAY_JOB: job.id} | ({marks.STARTED_BY: user} if user else {})
        command = self.context.redactor.text(job.entrypoint)[:_LONGEST_ENTRYPOINT]
        spec = {"entrypoint": command or "true", "entrypointResources": dict(job.resources)}
        own = {labels.RELEASE: release} if release else {}
        try:
            await self.records.create(record_name(ray, job), spec, own, notes)
        except ApiError as error:
            if "already exists" not in error.message:
                raise
        self._recorded.add((ray.head.session, job.id))

    async def _wake(self, member: Member) -> None:
        pod = await self.context.api.get(PODS, member.view.waker or "") or {}
        if member.cluster and (address := pod.get("status", {}).get("podIP")):
            port = member.cluster.ports.dashboard
            await self._ask(self.observer.connections.dashboard(address, port, lambda: None).wake)

    async def _ask(self, call: Callable[..., object], *arguments: object) -> None:
        await self.context.pools.calls.run(partial(call, *arguments))

    def _in_background(self, what: object, seconds: float, call: Step) -> None:
        """For a call to Ray, which may hang. It is repeated while decisions ask for it."""

        async def run() -> None:
            with suppress(DashboardError, GcsError, ApiError, LeadershipLostError):
                self.context.api.term.admit()
                await call()

        if what not in self._calls and self._is_due(what, seconds):
            self._calls[what] = asyncio.create_task(run())
            self._calls[what].add_done_callback(lambda _: self._calls.pop(what))

    def _is_due(self, what: object, seconds: float) -> bool:
        now = self.context.env.monotonic()
        if is_due := now >= self._due.get(what, -math.inf):
            self._due[what] = now + seconds
        return is_due

    async def _try(self, step: Step) -> None:
        try:
            await step()
        except ApiError as error:
            if not is_transient(error):
                self._outage.failed(error)

    def _forget_all_but(self, seen: Seen) -> None:
        now, uids = self.context.env.monotonic(), {run.uid for run in seen.runs}
        self._due = {what: due for what, due in self._due.items() if due > now}
        self.sender.deliveries = {x: y for x, y in self.sender.deliveries.items() if x in uids}
        self.records.keep_only(uids)
        if sessions := {ray.head.session for _, ray in seen.readings}:
            self._recorded = {each for each in self._recorded if each[0] in sessions}
