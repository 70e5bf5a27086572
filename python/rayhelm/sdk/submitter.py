"""Starts a run: a command, an entry of the values' `jobs`, or an earlier run again."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from rayhelm.api import run_marks
from rayhelm.clients.kube import JOBS, Json, annotations, label
from rayhelm.errors import InvalidInput, RayhelmError
from rayhelm.jobs.output import Output
from rayhelm.sdk import chart_jobs, records
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.new_run import NewRun, Request, withdraw
from rayhelm.sdk.record_watch import Deleted, NotBegun, RecordWatch
from rayhelm.sdk.target import Target

FIRST_HEAD_SECONDS = 600


@dataclass(frozen=True)
class Started:
    watch: RecordWatch
    take_back: Callable[[], object]
    """Sees to it that a run which has not begun never will."""
    job_uid: str | None = None

    def acknowledged(self) -> Json:
        """The record, once its first status shows that an operator has taken the run on."""
        with self.explained():
            next(news for news in self.watch if news.state)
        assert self.watch.record
        return self.watch.record

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Adds to an error what has become of the run."""
        name = self.watch.name
        try:
            yield
        except NotBegun as error:
            # Or it would run later, beside the run with which the caller repeats this one.
            try:
                self.take_back()
                error.add("\nIt had not begun, and now never will.")
            except RayhelmError as refusal:
                error.add(f"\n{name} may still run later: {refusal}")
            raise
        except Deleted:
            raise
        except RayhelmError as error:
            error.add(f"\nHow {name} ends is not known. Try `rayhelm logs -f {name}`.")
            raise


@dataclass(frozen=True)
class Submitter:
    target: Target
    output: Output
    patience_seconds: float = math.inf

    def submit(self, request: Request) -> Json:
        """Returns the record, which no operator need have seen yet."""
        record = self.command(request).watch.record
        assert record
        return record

    def start_entry(self, entry: str, cluster: str, name: str | None, inputs: Inputs) -> Json:
        return self.entry(entry, cluster, name, inputs).acknowledged()

    def repeat(self, record: Json) -> Json:
        spec, notes = record["spec"], annotations(record)
        if why := why_not_repeatable(record):
            raise InvalidInput(why)
        if run_marks.OF_JOB in notes:
            return self.start_entry(label(record, run_marks.JOB), spec["cluster"], None, Inputs())
        settings = {key: value for key, value in spec.items() if key not in ("cluster", "suspend")}
        return self.submit(Request(settings, cluster=spec["cluster"]))

    def command(self, request: Request, detach: bool = False) -> Started:
        """With `detach`, nobody will copy the log, so a cluster of its own need not stay."""
        target, patience = self.target, self.patience_seconds
        first = FIRST_HEAD_SECONDS if patience == math.inf else patience
        new = NewRun(target, request, self.output, first, detach)
        try:
            record = new.make()
        except KeyboardInterrupt:
            if found := new.name and records.get(target, new.name):
                withdraw(target, found)
                self.output.warn(f"{new.name} was stopped.")
            raise
        name = record["metadata"]["name"]
        watch = RecordWatch(target, name, self.output, patience, first, record)
        return Started(watch, partial(withdraw, target, record))

    def entry(self, entry: str, cluster: str | None, name: str | None, inputs: Inputs) -> Started:
        target = self.target
        watch = partial(
            RecordWatch, target, output=self.output, patience_seconds=self.patience_seconds
        )
        if record := records.get(target, name) if name else None:
            if label(record, run_marks.JOB) != entry:
                raise InvalidInput(f"{name} exists, and is no run of {entry}. Give another --name.")
            if (news := records.news_of(record)).attempts or news.is_final:
                return Started(watch(str(name), record=record), partial(withdraw, target, record))
        job = chart_jobs.start(target, entry, cluster, name, inputs)["metadata"]
        delete = partial(target.kube.delete, JOBS, target.namespace, job["name"], job["uid"])
        return Started(watch(job["name"], record=record), delete, job["uid"])


def why_not_repeatable(record: Json) -> str | None:
    """A run that lacks a part of the first would look the same, and not be."""
    notes, run_id = annotations(record), records.id_of(record)
    if run_marks.RAY_JOB in notes:
        return f"{run_id} was sent straight to Ray, so its settings are unknown. Submit it anew."
    if run_marks.INPUT in notes or "gcs://" in str(record["spec"].get("runtimeEnv")):
        return (
            f"{run_id} brought variables, packages, a folder or a cluster of its own, and no "
            "record keeps those. Submit it anew."
        )
    return None
