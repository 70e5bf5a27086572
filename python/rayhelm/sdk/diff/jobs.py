"""Which entries of `jobs` an upgrade would run, leave alone or stop."""

import json
from collections.abc import Sequence

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.merge import Json, without_nulls
from rayhelm.api.run import RunStatus
from rayhelm.clients.kube import CONFIGMAPS, CRON_JOBS, JOBS, annotations, job_end, label
from rayhelm.sdk.diff.entries import Entry
from rayhelm.sdk.diff.keys import changes
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.report import Action, JobDiff, KeyChange, Outcome
from rayhelm.sdk.records import created

# What the chart writes where the values say nothing.
_DEFAULTS = {"suspend": False, "concurrencyPolicy": "Forbid", "keepRuns": 3}
# The definition's own keys, and those that change nothing in an entry that exists.
_NOT_COMPARED = ("series", "digest", "wait", "reattachSeconds")
_OF_A_SCHEDULE = ("schedule", "timeZone", "keepRuns")


def job_diffs(live: Live, entries: Sequence[Entry]) -> list[JobDiff]:
    jobs = _Jobs(live, entries)
    gone = sorted(jobs.installed - {each.key for each in entries})
    return [*map(jobs.upgraded, entries), *map(jobs.removed, gone)]


class _Jobs:
    def __init__(self, live: Live, entries: Sequence[Entry]) -> None:
        self._live = live
        found = [live.of_jobs(kind) for kind in (CONFIGMAPS, CRON_JOBS, JOBS)]
        self._sees_all = None not in found
        self._definitions, self._cron_jobs, self._jobs = (each or {} for each in found)
        self._records = live.records([each.key for each in entries if each.digest])
        self.installed = {*self._definitions, *self._cron_jobs, *self._jobs}

    def removed(self, key: str) -> JobDiff:
        stops = [each["metadata"]["name"] for each in self._runs(key)]
        return JobDiff(name=key, action="Delete", outcome="Removed", stops=stops)

    def upgraded(self, entry: Entry) -> JobDiff:
        job = self._job(entry)
        keys = self._changed_keys(entry) if self._sees_all else []
        record_name = annotations(job).get(marks.RECORD, entry.name) if job else entry.name
        record = (self._records or {}).get(record_name) if entry.digest else None
        if record and not job and marks.ONE_OFF not in annotations(record):
            record = None  # a namesake
        status = RunStatus.model_validate(record.get("status", {})) if record else None
        outcome = self._outcome(entry, job, status)
        stops = [
            run["metadata"]["name"]
            for run in self._runs(entry.key)
            if annotations(run).get(marks.DIGEST) != entry.digest
            or (outcome == "Suspended" and run["metadata"]["name"] == record_name)
        ]
        return JobDiff(
            name=entry.key,
            action=self._action(entry, keys),
            outcome=outcome,
            job=entry.name if entry.digest else None,
            state=status.state if status else None,
            keys=keys,
            stops=stops,
        )

    def _action(self, entry: Entry, keys: list[KeyChange]) -> Action:
        if not self._sees_all:
            return "Unknown"
        return "Change" if keys else "Keep" if entry.key in self.installed else "Create"

    def _outcome(self, entry: Entry, job: Json | None, status: RunStatus | None) -> Outcome:
        """The last word is that of operator/run/chart_jobs.py."""
        is_suspended = bool(entry.settings.get("suspend"))
        if not entry.digest:
            return "Suspended" if is_suspended else "Scheduled"
        if job and job_end(job):
            return "HasRun"
        if status and status.is_final and (job or not status.was_withdrawn):
            return "HasRun"
        if is_suspended:
            return "Suspended"
        if job or (status and not status.is_final):
            return "Runs" if self._objects_say(entry.key).get("suspend") else "GoesOn"
        return "Unknown" if self._records is None else "Runs"

    def _job(self, entry: Entry) -> Json | None:
        jobs = self._jobs.get(entry.key, [])
        return next((each for each in jobs if each["metadata"]["name"] == entry.name), None)

    def _runs(self, key: str) -> list[Json]:
        """Those that have not ended, and are not suspended."""
        return [
            run
            for run in self._live.unfinished_runs()
            if (label(run, labels.RELEASE), label(run, marks.JOB)) == (self._live.release, key)
            and run.get("status", {}).get("state") != "Suspended"
        ]

    def _changed_keys(self, entry: Entry) -> list[KeyChange]:
        if not (definitions := self._definitions.get(entry.key)):
            return []
        old = json.loads(max(definitions, key=created)["data"]["job.json"])
        return changes(_comparable(old | self._objects_say(entry.key)), _comparable(entry.settings))

    def _objects_say(self, key: str) -> Json:
        """The keys of an installed entry that its definition lacks."""
        for cron_job in self._cron_jobs.get(key, []):
            spec = cron_job["spec"]
            if marks.MAKES_JOB in annotations(cron_job):
                return {"suspend": spec["jobTemplate"]["spec"].get("suspend")}
            own = {name: spec.get(name) for name in ("schedule", "timeZone", "suspend")}
            return own | {"keepRuns": spec.get("successfulJobsHistoryLimit")}
        jobs = (x for x in self._jobs.get(key, []) if not x["metadata"].get("ownerReferences"))
        return {"suspend": any(each["spec"].get("suspend") for each in jobs)}


def _comparable(settings: Json) -> Json:
    left_out = _NOT_COMPARED if settings.get("schedule") else (*_NOT_COMPARED, *_OF_A_SCHEDULE)
    whole = _DEFAULTS | without_nulls(settings)
    return {key: value for key, value in whole.items() if key not in left_out}
