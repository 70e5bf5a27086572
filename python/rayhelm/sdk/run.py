"""One run, as the Python API gives it out."""

import io
import math
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from rayhelm.clients.kube import Json
from rayhelm.errors import InvalidInput, RunFailed, Timeout
from rayhelm.jobs.follow import ending
from rayhelm.jobs.output import Output
from rayhelm.sdk import records
from rayhelm.sdk.history import RunFilter, RunSummary, summaries, summary
from rayhelm.sdk.logged import Logged
from rayhelm.sdk.notebook import Listing, Row
from rayhelm.sdk.record_watch import Deleted, RecordWatch
from rayhelm.sdk.target import Target

if TYPE_CHECKING:
    from rayhelm.api.run import State

# So that a loop over a list of runs does not ask for each one again.
_FRESH_SECONDS = 1.0


class Run:
    """A handle on a RayRun. The run goes on without it."""

    def __init__(
        self, target: Target, record: Json, output: Output | None = None, place: int | None = None
    ) -> None:
        self.id = records.id_of(record)
        self.cluster: str = record["spec"]["cluster"]
        self.namespace: str = record["metadata"]["namespace"]
        self._target = target.of(record)
        self._name: str = record["metadata"]["name"]
        self._output = output or Logged()
        self._take(record, place)

    def status(self) -> RunSummary:
        """At most a second old."""
        return summary(self._current(), self._place)

    @property
    def state(self) -> "State":
        return self.status().state

    @property
    def exit_code(self) -> int | None:
        """None until the run has ended."""
        return self.status().exit_code

    def wait(self, timeout: float | None = None, *, check: bool = False) -> Self:
        """Until the run has ended. With `check`, an end other than success raises `RunFailed`.

        After `timeout` seconds it raises `Timeout`. That leaves the run alone, as does Ctrl-C.
        """
        self._await_end(self._watch(), timeout)
        if check and (news := records.news_of(self._record)).state != "Succeeded":
            raise RunFailed(f"{ending(news)} `rayhelm logs {self.id}` shows its log.")
        return self

    def logs(self, tail: int | None = None) -> str:
        """What the run has printed by now, or the last `tail` lines of that."""
        # Only here, so that listing runs does not load it.
        from rayhelm.sdk import run_logs

        log = io.BytesIO()
        output, has_ended = Logged(log, _checked(tail)), self.exit_code is not None
        # The end of the log reaches the record a moment after the result, and following awaits it.
        run_logs.copy(self._watch(), output, follow=has_ended)
        return log.getvalue().decode(errors="replace")

    def stream_logs(self, tail: int | None = None) -> Iterator[str]:
        """The log line by line, until the run ends. Leaving the loop leaves the run alone."""
        from rayhelm.sdk.log_stream import LogStream, lines

        stream = LogStream(self._target, self._current(), follow=True, tail=_checked(tail))
        yield from lines(stream, self._output)
        self._read_at = -math.inf

    def stop(self, *, wait: bool = True, timeout: float | None = None) -> Self:
        """Ends the run without a retry. One that has ended stays as it is."""
        self._read_at = -math.inf
        if not records.news_of(self._current()).is_final:
            uid = self._record["metadata"]["uid"]
            self._take(records.ask_to_stop(self._target, self._name, self._target.user(), uid))
        return self.wait(timeout) if wait else self

    def rerun(self) -> "Run":
        """Starts a new run of the same command and settings."""
        from rayhelm.sdk.submitter import Submitter

        record = Submitter(self._target, self._output).repeat(self._record)
        return Run(self._target, record, self._output)

    def __repr__(self) -> str:
        return f"<Run {self.id} on {self.cluster}: {summary(self._record).state}>"

    def _row(self) -> Row:
        return self.status()._row()

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()

    def _current(self) -> Json:
        record = self._record
        is_fresh = time.monotonic() < self._read_at + _FRESH_SECONDS
        if is_fresh or records.news_of(record).has_last_log:
            return record
        found = records.get(self._target, self._name)
        if found and found["metadata"]["uid"] == record["metadata"]["uid"]:
            self._take(found)
        elif not records.news_of(record).is_final:
            raise Deleted(self._name)
        return self._record

    def _take(self, record: Json, place: int | None = None) -> None:
        self._record, self._place, self._read_at = record, place, time.monotonic()

    def _watch(self) -> RecordWatch:
        return RecordWatch(self._target, self._name, self._output, record=self._record)

    def _await_end(self, watch: RecordWatch, timeout: float | None) -> None:
        def give_up() -> None:
            why = watch.obstacle or watch.news.message
            watch.interrupt(Timeout(f"{self.id} has not ended after {timeout:g} s. {why}".strip()))

        timer = threading.Timer(timeout or 0, give_up)
        timer.daemon = True
        if timeout is not None and timeout < threading.TIMEOUT_MAX:
            timer.start()
        try:
            watch.until_final()
        finally:
            timer.cancel()
            self._take(watch.record or self._record)


def list_runs(
    target: Target, cluster: str | None, wanted: RunFilter, output: Output | None = None
) -> Listing[Run]:
    """Oldest first."""
    found, output = records.history(target, cluster), output or Logged()
    pairs = zip(found, summaries(found), strict=True)
    return Listing(Run(target, x, output, said.place) for x, said in pairs if wanted.matches(said))


def _checked(tail: int | None) -> int | None:
    if tail is not None and tail < 0:
        raise InvalidInput(f"tail is {tail}. Give a number of lines from 0.")
    return tail
