"""Makes the Job of a one-off with `wait: false`, for which its release holds only a template.

The template is a CronJob that never fires, because whoever may write one may make Jobs anyway.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from rayhelm.api import run_marks as marks
from rayhelm.clients.kube import CONFIGMAPS, CRON_JOBS, JOBS, ApiError, Json
from rayhelm.operator.run.decide.seen import Job, Seen
from rayhelm.operator.run.throttle import Throttle
from rayhelm.operator.run.watches import JOB_TEMPLATES, JobTemplate, read_job_template
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.runtime.events import EventRecorder

_AGAIN_SECONDS = 1


class JobMaker:
    def __init__(self, context: LoopContext, throttle: Throttle) -> None:
        self._context, self._throttle = context, throttle
        self._refusals: dict[str, str] = {}

    def steps(self, seen: Seen) -> Iterator[Callable[[], Awaitable[None]]]:
        jobs = {job.name: job for job in seen.jobs.values()}
        for template in self._context.owned(JOB_TEMPLATES).values():
            job = jobs.get(template.job_name)
            # Only a change in the values counts, so that a user can suspend the Job by hand.
            if job and job.suspended_in_values in (None, json.dumps(template.is_suspended)):
                continue
            if self._throttle.allows(template, _AGAIN_SECONDS):
                yield partial(self._follow, template, job) if job else partial(self._make, template)

    async def _make(self, template: JobTemplate) -> None:
        api = self._context.api
        cron_job = await api.get(CRON_JOBS, template.name)
        # The entry's definition owns the Job, so both go when the entry changes.
        definition = await api.get(CONFIGMAPS, template.job_name)
        if not (cron_job and definition) or read_job_template(cron_job) != template:
            return
        if "deletionTimestamp" in definition["metadata"]:
            return
        given = cron_job["spec"]["jobTemplate"]
        metadata = {
            "name": template.job_name,
            "namespace": api.namespace,
            "labels": given.get("metadata", {}).get("labels", {}),
            "ownerReferences": [CONFIGMAPS.reference(definition)],
            **_as_in_values(template),
        }
        try:
            await api.create(JOBS, JOBS.manifest(metadata, given["spec"]))
        except ApiError as error:
            if is_transient(error):
                raise
            self._tell_once(cron_job, str(error))

    async def _follow(self, template: JobTemplate, job: Job) -> None:
        spec = {"suspend": template.is_suspended}
        await self._context.api.patch(JOBS, job.name, job.uid, _as_in_values(template), spec)

    def _tell_once(self, cron_job: Json, refusal: str) -> None:
        context, name = self._context, cron_job["metadata"]["name"]
        if self._refusals.get(name) != refusal:
            self._refusals[name] = refusal
            recorder = EventRecorder(context.env, context.api, cron_job, context.redactor)
            recorder.record("FailedCreate", refusal, warning=True)


def _as_in_values(template: JobTemplate) -> Json:
    return {"annotations": {marks.SUSPENDED_IN_VALUES: json.dumps(template.is_suspended)}}
