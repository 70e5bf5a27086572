"""The news of one RayRun, for as long as the caller has patience with the cluster."""

import logging
import math
import queue
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from rayhelm.api import labels, run_marks
from rayhelm.clients.kube import RAYRUNS, ApiError, Json, annotations
from rayhelm.clients.kube.watcher import Watcher
from rayhelm.errors import NotFound, RayhelmError, Unavailable
from rayhelm.jobs.news import News
from rayhelm.jobs.output import Output
from rayhelm.sdk import records
from rayhelm.sdk.target import Target

_TICK_SECONDS = 1.0
# With the ten seconds that a silent watch is given, the longest that a dead one goes unnoticed.
_WINDOW_SECONDS = 20
# An operator that serves runs has taken their Lease, and answered, long before.
_OPERATOR_SECONDS = 15
# For a caller who may not read that Lease.
_UNSEEN_SECONDS = 120
_STARTING = "No operator serves the cluster yet."
_UNANSWERED = "The operator has not answered."
_WITHOUT_A_HEAD = ("NoCluster", "AwaitingHead")

# The watch's failures are told here, in our own words.
logging.getLogger("rayhelm.kube").addHandler(logging.NullHandler())


class NotBegun(Unavailable):
    """The wait was given up before Ray had been sent anything."""


class Deleted(NotFound):
    def __init__(self, name: str) -> None:
        super().__init__(f"The RayRun {name} was deleted, which stops the run.")


@dataclass(eq=False)
class RecordWatch:
    """Iterating gives news at each change, and each second. The record may be still to come."""

    target: Target
    name: str
    output: Output
    patience_seconds: float = math.inf
    first_patience_seconds: float = math.inf
    """Until its first attempt."""
    record: Json | None = None

    def __post_init__(self) -> None:
        self._outage = self.obstacle = ""
        self._obstacle_since = self._looked_at = time.monotonic()
        self._interruption: Exception | None = None
        self._changes: queue.SimpleQueue[Json | Exception | None] = queue.SimpleQueue()

    def interrupt(self, error: Exception) -> None:
        """From another thread: has the iteration raise that."""
        self._interruption = error
        self._changes.put(error)

    def until_final(self) -> News:
        return self.news if self.news.is_final else next(x for x in self if x.is_final)

    def __iter__(self) -> Iterator[News]:
        # A new one, since an earlier watcher may still add what is old by now.
        changes = self._changes = queue.SimpleQueue()
        put = changes.put
        watcher = Watcher(
            self.target.kube,
            RAYRUNS,
            self.target.namespace,
            selector="",
            name=self.name,
            on_list=lambda found: put(next(found, {})),
            on_event=lambda event, record: put({} if event == "DELETED" else record),
            on_health=put,
            window_seconds=_WINDOW_SECONDS,
        )
        watcher.start()
        try:
            while True:
                yield self.news
                with suppress(queue.Empty):
                    change = self._interruption or changes.get(timeout=_TICK_SECONDS)
                    if self._interruption:
                        raise self._interruption
                    self._take(change)
                if not self.news.is_final and time.monotonic() >= self._looked_at + _TICK_SECONDS:
                    self._check_patience()
        finally:
            watcher.stop()

    @property
    def news(self) -> News:
        return records.news_of(self.record) if self.record else News(self.name, None, {})

    def _take(self, change: Json | Exception | None) -> None:
        """A record, an empty one for its absence, a failure, or None once the watch works."""
        if isinstance(change, ApiError) and change.status in (401, 403, 404):
            with records.explained(self.target):
                raise change
        if isinstance(change, Exception):
            if not self._outage:
                self.output.say(f"{change} Waiting for the cluster.")
            self._outage = str(change)
        elif change is None:
            if self._outage:
                self.output.say("The cluster answers.")
            self._outage = ""
        elif self.record is None or _uid(change) == _uid(self.record):
            self.record = change or None
        elif not self.news.is_final:
            raise Deleted(self.name)

    def _check_patience(self) -> None:
        now, news = time.monotonic(), self.news
        obstacle = self._outage or self._what_holds(news)
        if not (obstacle and self.obstacle) or self.obstacle == _STARTING != obstacle:
            self._obstacle_since = now
        if obstacle == _STARTING != self.obstacle:
            self.output.say(f"{obstacle} Waiting for it.")
        self.obstacle, self._looked_at = obstacle, now
        waited = now - self._obstacle_since
        # In an outage, what we know may be old.
        error = Unavailable if news.attempts or self._outage else NotBegun
        is_overdue = obstacle == _UNANSWERED and waited >= _OPERATOR_SECONDS
        is_unseen = is_overdue and not news.state and waited >= _UNSEEN_SECONDS
        if is_unseen or (is_overdue and self.target.is_unserved(labels.RUN_KIND)):
            raise error(no_operator(self.target))
        first = math.inf if news.attempts else self.first_patience_seconds
        if obstacle and waited >= min(self.patience_seconds, first):
            raise error(f"Gave up on {news.name} after {waited:.0f} s. {obstacle}")

    def _what_holds(self, news: News) -> str:
        """A wait for the operator or for a head. One in the queue, or for workers, is none."""
        record = self.record or {"metadata": {}}
        if annotations(record).get(run_marks.STOP):
            return _UNANSWERED
        if news.state:
            return news.message if news.status.get("reason") in _WITHOUT_A_HEAD else ""
        if self.record and annotations(record).get(run_marks.OWN_CLUSTER) is None:
            with suppress(RayhelmError):
                # The chart's cluster may be a little ahead of its operator's pod.
                if "phase" not in self.target.cluster(record["spec"]["cluster"]).get("status", {}):
                    return _STARTING
        return _UNANSWERED


def no_operator(target: Target) -> str:
    return (
        f"No operator serves the runs of namespace {target.namespace}. Check the operator's pod. "
        "If it runs, upgrade its release with operator.rayRuns=true, after applying the CRDs."
    )


def _uid(record: Json) -> str | None:
    return record["metadata"]["uid"] if record else None
