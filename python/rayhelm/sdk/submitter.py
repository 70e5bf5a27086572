"""Starts a run and follows it to its end: a command, or an entry of the values' `jobs`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rayhelm.api import run_marks
from rayhelm.clients.kube import JOBS, label
from rayhelm.errors import RayhelmError
from rayhelm.jobs.output import Output
from rayhelm.sdk import chart_jobs, records
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.new_run import NewRun, Request, heartbeat, remove_own_cluster, withdraw
from rayhelm.sdk.record_watch import Deleted, NotBegun, RecordWatch
from rayhelm.sdk.target import Target

FIRST_HEAD_SECONDS = 600
_STOPPED = 130


@dataclass(frozen=True)
class Submitter:
    """Its methods return the run's exit code. With `detach` they write its id, and return 0."""

    target: Target
    output: Output
    patience_seconds: float
    detach: bool

    def run_command(self, request: Request) -> int:
        target, output, patience = self.target, self.output, self.patience_seconds
        first = FIRST_HEAD_SECONDS if patience == math.inf else patience
        new = NewRun(target, request, output, first, self.detach)
        try:
            record = new.make()
        except KeyboardInterrupt:
            if not (found := new.name and records.get(target, new.name)):
                raise
            withdraw(target, found)
            output.say(f"{new.name} was stopped.")
            return _STOPPED
        watch = RecordWatch(target, record["metadata"]["name"], output, patience, first, record)
        with heartbeat(target, record):
            code = self._see_through(watch, partial(withdraw, target, record))
        # A log that the record still lacks must first be fetched from there.
        news = watch.news
        if news.is_final and ("log" in news.status or not news.attempts):
            remove_own_cluster(target, record)
        return code

    def run_entry(self, entry: str, cluster: str | None, name: str | None, inputs: Inputs) -> int:
        target, output = self.target, self.output
        if record := records.get(target, name) if name else None:
            if label(record, run_marks.JOB) != entry:
                raise RayhelmError(f"{name} exists, and is no run of {entry}. Give another --name.")
            if (news := records.news_of(record)).attempts or news.is_final:
                watch = RecordWatch(target, str(name), output, self.patience_seconds, record=record)
                return self._see_through(watch, partial(withdraw, target, record))
        job = chart_jobs.start(target, entry, cluster, name, inputs)
        name, uid = job["metadata"]["name"], job["metadata"]["uid"]
        watch = RecordWatch(target, str(name), output, self.patience_seconds, record=record)
        delete = partial(target.kube.delete, JOBS, target.namespace, str(name), uid)
        return self._see_through(watch, delete, uid)

    def _see_through(
        self, watch: RecordWatch, take_back: Callable[[], object], job_uid: str | None = None
    ) -> int:
        name = watch.name
        try:
            if self.detach:
                # A first status shows that an operator has taken the run on.
                next(news for news in watch if news.state)
                self.output.write(f"{name}\n".encode())
                return 0
            return self._follow(watch, take_back, job_uid)
        except NotBegun as error:
            # Or it would run later, beside the run with which the caller repeats this one.
            try:
                take_back()
            except RayhelmError as refusal:
                raise RayhelmError(f"{error}\n{name} may still run later: {refusal}") from refusal
            raise RayhelmError(f"{error}\nIt had not begun, and now never will.") from error
        except Deleted:
            raise
        except RayhelmError as error:
            later = f"How {name} ends is not known. Try `rayhelm logs -f {name}`."
            raise RayhelmError(f"{error}\n{later}") from error

    def _follow(
        self, watch: RecordWatch, take_back: Callable[[], object], job_uid: str | None
    ) -> int:
        # Only here, so that it loads while Ray starts the job.
        from rayhelm.sdk import run_logs

        name, output = watch.name, self.output
        if watch.news.is_final:
            output.say(f"{name} has already run.")
            return run_logs.follower_for(watch, output)()
        follow = run_logs.follower_for(watch, output, job_uid)
        try:
            verb = "Attached to" if watch.news.state else "Started"
            output.say(f"{verb} {name}. Ctrl-C stops it.")
            return follow()
        except KeyboardInterrupt:
            output.say(f"Stopping {name}. A second Ctrl-C leaves without waiting for that.")
        try:
            records.ask_to_stop(self.target, name, self.target.user())
        except RayhelmError:
            if not job_uid:
                raise
            # Its record may be still to come, or this user's rights may be on Jobs alone.
            take_back()
            return _STOPPED
        return follow()
