"""What ran, how it ended, and who started it. The records alone answer."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self, get_args

from rayhelm.api import run_marks
from rayhelm.api.run import State, queue_order
from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import Json, label
from rayhelm.errors import InvalidInput
from rayhelm.sdk import records
from rayhelm.sdk.notebook import Row, html
from rayhelm.sdk.times import Moment, last_moment, moment

_STATES: dict[str, State] = {state.lower(): state for state in get_args(State)}


@dataclass(frozen=True)
class RunSummary:
    """What `rayhelm jobs` shows of a run. Times are in UTC, as `2026-03-01T09:14:03Z`."""

    id: str
    job: str | None
    cluster: str
    state: State
    exit_code: int | None
    started: str | None
    seconds: int
    attempts: int
    by: str | None
    command: str
    reason: str | None
    message: str | None
    place: int | None
    created: str
    ended: str | None
    namespace: str
    cost: float | None

    def as_dict(self) -> Json:
        """As `rayhelm jobs -o json` has it."""
        return {key.replace("exit_code", "exitCode"): value for key, value in vars(self).items()}

    def _row(self) -> Row:
        return {
            "Run": self.id,
            "Cluster": self.cluster,
            "State": self.state,
            "Exit code": self.exit_code,
            "Started": self.started,
            "Seconds": self.seconds if self.started else None,
            "By": self.by,
            "Command": self.command,
            "Reason": None if self.state == "Succeeded" else self.message,
        }

    def _repr_html_(self) -> str:
        return html([], [self._row()])


@dataclass(frozen=True)
class RunFilter:
    states: Collection[str] = ()
    users: Collection[str] = ()
    since: float = 0
    until: float = math.inf

    @classmethod
    def of(
        cls,
        state: str | Iterable[str] | None = None,
        user: str | Iterable[str] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Self:
        return cls(
            [each for text in _several(state) for each in states_in(text)],
            _several(user),
            0 if since is None else moment(since),
            math.inf if until is None else last_moment(until),
        )

    def matches(self, run: RunSummary) -> bool:
        return (
            (not self.states or run.state in self.states)
            and (not self.users or run.by in self.users)
            and self.since <= (seconds_of(run.created) or 0) <= self.until
        )


def states_in(text: str) -> list[State]:
    try:
        return [_STATES[each.strip().lower()] for each in text.split(",")]
    except KeyError:
        raise InvalidInput(f"{text} is not one of {', '.join(_STATES.values())}") from None


def summaries(found: Sequence[Json]) -> list[RunSummary]:
    """Of whole queues, in the same order. Far back in a queue, a record's own place may be old."""
    lengths: Counter[tuple[str, str]] = Counter()
    places = {}
    for record in sorted((x for x in found if x.get("status", {}).get("place")), key=_queue_order):
        queue = record["metadata"]["namespace"], record["spec"]["cluster"]
        lengths[queue] += 1
        places[record["metadata"]["uid"]] = lengths[queue]
    return [summary(each, places.get(each["metadata"]["uid"])) for each in found]


def summary(record: Json, place: int | None = None) -> RunSummary:
    status = record.get("status", {})
    started, ended = seconds_of(status.get("started")), seconds_of(status.get("ended"))
    message = status.get("message")
    if message and place:
        message = message.replace(str(status["place"]), str(place), 1)
    return RunSummary(
        id=records.id_of(record),
        job=label(record, run_marks.JOB) or None,
        cluster=record["spec"]["cluster"],
        state=status.get("state", "Pending"),
        exit_code=status.get("exitCode"),
        started=status.get("started"),
        seconds=max(round((ended or time.time()) - started), 0) if started else 0,
        attempts=status.get("tries", 0),
        by=records.user_of(record),
        command=str(record["spec"]["entrypoint"]),
        reason=status.get("reason"),
        message=message,
        place=place or status.get("place"),
        created=record["metadata"]["creationTimestamp"],
        ended=status.get("ended"),
        namespace=record["metadata"]["namespace"],
        cost=status.get("cost"),
    )


def _queue_order(record: Json) -> tuple[int, int]:
    priority = str(record["spec"].get("priority", 0))
    is_number = priority.removeprefix("-").isdecimal()
    return queue_order(int(priority) if is_number else 0, record["status"].get("serial") or 0)


def _several(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
