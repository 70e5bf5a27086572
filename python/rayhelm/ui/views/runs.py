"""The queue and the history of runs."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, get_args

from starlette.requests import Request

from rayhelm.api.run import State
from rayhelm.clients.kube import Json
from rayhelm.sdk import records
from rayhelm.sdk.history import RunFilter, RunSummary, summaries
from rayhelm.ui.paging import Paged, holds_words, in_order
from rayhelm.ui.render import Context
from rayhelm.ui.state import state_of


class Row(NamedTuple):
    run: RunSummary
    name: str
    """Of its RayRun. That of a `ray job submit` differs from its id."""


_AHEAD = {"Running": 0, "Pending": 1, "Suspended": 2}
_ORDERS: dict[str, Callable[[Row], Any]] = {
    "id": lambda row: row.run.id,
    "state": lambda row: row.run.state,
    "cluster": lambda row: row.run.cluster,
    "by": lambda row: row.run.by or "",
    "created": lambda row: row.run.created,
    "duration": lambda row: row.run.seconds,
    "cost": lambda row: row.run.cost or 0,
}


def view(request: Request) -> tuple[str, Context]:
    found, asked = state_of(request).fleet.runs.objects(), request.query_params.get
    wanted = RunFilter.of(asked("state"), asked("user"), asked("since"), asked("until"))
    here = [
        each
        for each in found
        if asked("namespace") in (None, each["metadata"]["namespace"])
        and records.is_on(each, asked("cluster"))
    ]
    rows, search = rows_of(here), asked("search", "")
    chosen = [
        Row(run, name)
        for run, name in rows
        if wanted.matches(run) and holds_words(search, run.id, run.command, run.job, run.message)
    ]
    return "runs.html", {
        "has_any": bool(found),
        "counts": Counter(row.run.state for row in rows),
        "paged": Paged.of(in_order(chosen, _ORDERS, asked("order", "")), asked("page")),
        "states": get_args(State),
        "namespaces": sorted({each["metadata"]["namespace"] for each in found}),
        "clusters": sorted({each["spec"]["cluster"] for each in found}),
        "users": sorted({row.run.by for row in rows if row.run.by}),
    }


def rows_of(found: Sequence[Json]) -> list[Row]:
    """Those that run, then the queue in its order, then the history from its newest."""
    newest_first = sorted(found, key=_age, reverse=True)
    names = (each["metadata"]["name"] for each in newest_first)
    rows = map(Row, summaries(newest_first), names)
    return sorted(rows, key=lambda row: (_AHEAD.get(row.run.state, 3), row.run.place or 0))


def _age(record: Json) -> tuple[str, int]:
    return record["metadata"]["creationTimestamp"], record.get("status", {}).get("serial") or 0
