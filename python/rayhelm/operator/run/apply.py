"""Carries out a decision. A step that fails is decided anew."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.clients.dashboard import RayJob
from rayhelm.clients.kube import ApiError
from rayhelm.clients.kube.outage import Outage
from rayhelm.operator.run.chart_jobs import ChartJobs
from rayhelm.operator.run.decide import Decision
from rayhelm.operator.run.decide.adoption import record_name, unrecorded
from rayhelm.operator.run.decide.progress import Order, Progress
from rayhelm.operator.run.decide.seen import Reading, Run, Seen
from rayhelm.operator.run.job_maker import JobMaker
from rayhelm.operator.run.jobs_watch import JobsWatch
from rayhelm.operator.run.observe import Observer
from rayhelm.operator.run.ray_calls import RayCalls
from rayhelm.operator.run.records import Records
from rayhelm.operator.run.sender import Sender, package_of
from rayhelm.operator.run.throttle import Throttle
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import LoopContext

Step = Callable[[], Awaitable[object]]
# The rest follow with the next decision, which these very writes bring about.
_MOST_WRITES = 16
_AGAIN_SECONDS, _RECORD_SECONDS = 1, 10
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
        self._throttle = Throttle(self.context.env.monotonic)
        self._maker = JobMaker(self.context, self._throttle)
        self._ray = RayCalls(self.context, self.observer.connections, self._throttle)
        self._outage = Outage(f"Keeping the runs of {self.context.key}")

    async def apply(self, seen: Seen, decision: Decision) -> None:
        watches = {
            name: watch
            for name, member in seen.members.items()
            if (watch := self.observer.links[member.view.uid].watch)
        }
        self._forget_all_but(seen)
        steps = [
            *self._writes(seen, decision, watches),
            *self._new_records(seen),
            *self._maker.steps(seen),
        ]
        await asyncio.gather(self._send(seen, decision, watches), *map(self._try, steps))
        await asyncio.gather(*map(self._try, self._for_job_pods(seen)))
        for member, job in decision.strays:
            self._ray.stop(watches[member.view.name], job)
        for member, job in decision.inherited:
            self._ray.seal(watches[member.view.name], job.id)
        if decision.needs_head and seen.entrance and seen.entrance.view.waker:
            self._ray.wake(seen.entrance)
        if seen.entrance and (watch := watches.get(seen.entrance.view.name)):
            for name in filter(None, map(package_of, seen.runs)):
                self._ray.keep_package(watch, name)

    def close(self) -> None:
        self._ray.close()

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
                if self._throttle.allows(("file", each.run.uid), _AGAIN_SECONDS):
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
            self._ray.seal(watch, attempt.id)
        if Order.STOP in each.orders and ray:
            self._ray.stop(watch, ray.jobs[attempt.id])

    def _for_job_pods(self, seen: Seen) -> Iterator[Step]:
        for pod, job in self._jobs.pods(seen):
            if not pod.is_stranded:
                yield partial(self._jobs.tell, pod, job)
            elif self._throttle.allows(("release", pod.uid), _AGAIN_SECONDS):
                yield partial(self._jobs.release, pod)

    async def _file_away(self, run: Run, seen: Seen) -> None:
        if await self.records.file_away(run, seen):
            self.on_filed()
            # Only once no run is left is it sure that the step which failed is not still failing.
            if len(seen.runs) == 1:
                self._outage.over()

    def _new_records(self, seen: Seen) -> Iterator[Step]:
        jobs = sorted((x for x in seen.jobs.values() if not x.record), key=lambda x: x.created)
        due = (job for job in jobs if self._throttle.allows(("job", job.uid), _AGAIN_SECONDS))
        yield from (partial(self._jobs.record, job) for job in islice(due, _MOST_WRITES))
        others = unrecorded(seen, self._recorded)
        new = (x for x in others if self._throttle.allows(("record", x[1].id), _RECORD_SECONDS))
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

    async def _try(self, step: Step) -> None:
        try:
            await step()
        except ApiError as error:
            if not is_transient(error):
                self._outage.failed(error)

    def _forget_all_but(self, seen: Seen) -> None:
        uids = {run.uid for run in seen.runs}
        self._throttle.forget_the_past()
        self.sender.deliveries = {x: y for x, y in self.sender.deliveries.items() if x in uids}
        self.records.keep_only(uids)
        if sessions := {ray.head.session for _, ray in seen.readings}:
            self._recorded = {each for each in self._recorded if each[0] in sessions}
