"""Gives each of the chart's Jobs a record, and tells its pod what that says."""

import json
from collections.abc import Sequence

from rayhelm.api import run_marks as marks
from rayhelm.api.fields import types_by_key
from rayhelm.api.run import RunSettings, RunStatus
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import JOBS, PODS, RAYRUNS, ApiError, Json
from rayhelm.errors import RayhelmError
from rayhelm.operator.run.decide.progress import STOPPED, changed, concluded
from rayhelm.operator.run.decide.seen import Job, Run, Seen, Why
from rayhelm.operator.run.inputs import InputMissing, read_definition
from rayhelm.operator.run.records import Records
from rayhelm.operator.run.spec import read_run_spec
from rayhelm.operator.run.watches import JOB_PODS, RUNS, JobPod, read_run
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import LoopContext

_OF_THE_DEFINITION = {
    marks.SERIES: "series",
    marks.CONCURRENCY: "concurrencyPolicy",
    marks.DIGEST: "digest",
}
_JOB_FINALIZER = "batch.kubernetes.io/job-tracking"
_DELETED = Why(STOPPED, "It was stopped because its RayRun was deleted.")
_AGAIN = (
    "That was an earlier Job of this entry, and a job without a schedule runs once. To run it "
    "again, use `rayhelm run --job`, or delete both its RayRun and its Job."
)


class ChartJobs:
    def __init__(self, context: LoopContext, records: Records) -> None:
        self._context, self._records = context, records
        self._settled: dict[str, tuple[str, RunStatus]] = {}
        """By the Job's uid, where the watch has no record for it: a marker, and what to tell."""

    async def record(self, job: Job) -> None:
        """The Job names its record before that may begin, so no Job ever gets a second."""
        api = self._context.api
        try:
            name = await self._record_for(job)
        except RayhelmError as error:
            if isinstance(error, ApiError) and is_transient(error):
                raise
            status = RunStatus(state="Pending", reason="NoRecord", message=str(error))
            if not isinstance(error, ApiError | InputMissing):
                status = concluded(status, Why("InvalidSpec", str(error)), timestamp(job.created))
            self._settled[job.uid] = job.uid, status
            return
        if name:
            self._settled.pop(job.uid, None)
            await api.patch(JOBS, job.name, job.uid, {"annotations": {marks.RECORD: name}})

    async def _record_for(self, job: Job) -> str | None:
        """None while an earlier Job's record is in the way."""
        api = self._context.api
        for name in (job.name, f"{job.name}-{job.uid[:5]}"):
            found = await api.get(RAYRUNS, name)
            earlier = found and read_run(found)
            if not earlier:
                await self._create(name, job)
            elif earlier.is_changing_jobs and job.is_one_off:
                await api.patch(
                    RAYRUNS, name, earlier.uid, {"annotations": {marks.NEXT_JOB: job.uid}}
                )
            elif earlier.job_uid != job.uid:
                if not (job.is_one_off and marks.ONE_OFF in earlier.notes):
                    continue
                if not earlier.status.is_final:
                    return None
                if earlier.status.was_withdrawn:
                    await api.delete(RAYRUNS, name, earlier.uid, None, None)
                    return None
            return name
        raise RayhelmError(f"Other runs have the names that the Job {job.name} could give its own.")

    async def _create(self, name: str, job: Job) -> None:
        definition = await read_definition(self._context.api, job)
        settings = {key: definition[key] for key in types_by_key(RunSettings) if key in definition}
        spec, invalid = read_run_spec({**settings, "cluster": "its own"})
        if invalid:
            raise RayhelmError(invalid)
        notes = {
            mark: definition[key] for mark, key in _OF_THE_DEFINITION.items() if key in definition
        }
        notes |= {**job.notes, marks.OF_JOB: job.uid} | (
            {marks.ONE_OFF: "true"} if job.is_one_off else {}
        )
        plain = spec.model_dump(by_alias=True, exclude_defaults=True)
        await self._records.create(name, plain, job.labels, notes)

    def pods(self, seen: Seen) -> Sequence[tuple[JobPod, Job]]:
        self._settled = {uid: x for uid, x in self._settled.items() if uid in seen.jobs}
        pods = self._context.owned(JOB_PODS).values()
        return [(pod, seen.jobs[pod.job_uid]) for pod in pods if pod.job_uid in seen.jobs]

    async def release(self, pod: JobPod) -> None:
        """The Job makes no other pod until this one has ended or gone. It only shows the log."""
        api = self._context.api
        await api.delete(PODS, pod.name, pod.uid, 0, None)
        if _JOB_FINALIZER in pod.finalizers:
            others = [each for each in pod.finalizers if each != _JOB_FINALIZER]
            await api.patch(PODS, pod.name, pod.uid, {"finalizers": others})

    async def tell(self, pod: JobPod, job: Job) -> None:
        if not (known := await self._status_for(job)):
            return
        marker, status = known
        left_out = {"cost", "cost_by_day"} | (set() if status.is_final else {"log"})
        plain = status.model_dump(by_alias=True, exclude_none=True, exclude=left_out)
        news = {"name": job.record or job.name, "uid": marker, "status": plain}
        if (text := json.dumps(news, ensure_ascii=False)) != pod.news:
            metadata: Json = {"annotations": {marks.POD_NEWS: text}}
            await self._context.api.patch(PODS, pod.name, pod.uid, metadata)

    async def _status_for(self, job: Job) -> tuple[str, RunStatus] | None:
        if not job.record or job.uid in self._settled:
            return self._settled.get(job.uid)
        if run := self._context.owned(RUNS).get(job.record):
            return (run.marker, _told(run, job)) if run.status.state else None
        found = await self._context.api.get(RAYRUNS, job.record)
        if found and not (run := read_run(found)).status.is_final:
            return None
        deleted = concluded(RunStatus(), _DELETED, timestamp(self._context.env.now()))
        self._settled[job.uid] = (run.marker, _told(run, job)) if run else (job.uid, deleted)
        return self._settled[job.uid]


def _told(run: Run, job: Job) -> RunStatus:
    if run.job_uid == job.uid:
        return run.status
    return changed(run.status, message=f"{run.status.message} {_AGAIN}")
