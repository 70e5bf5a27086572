"""All clusters and services: their state, their cost an hour, and what is wrong."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from starlette.requests import Request

from rayhelm.api.run import FINAL_STATES
from rayhelm.api.status import Phase
from rayhelm.sdk.spending import cost_per_hour
from rayhelm.sdk.status import Status
from rayhelm.sdk.target import address_of
from rayhelm.ui.concerns import Concern, concerns_of
from rayhelm.ui.paging import Paged, holds_words, in_order
from rayhelm.ui.render import Context
from rayhelm.ui.state import state_of


@dataclass(frozen=True)
class Row:
    status: Status
    concern: Concern | None
    cost_per_hour: float | None
    runs: int


_ORDERS: dict[str, Callable[[Row], Any]] = {
    # What needs a person comes first.
    "": lambda row: row.concern.rank if row.concern else 2,
    "name": lambda row: row.status.name,
    "namespace": lambda row: row.status.namespace,
    "state": lambda row: row.status.phase or "",
    "workers": lambda row: row.status.workers.ready,
    "runs": lambda row: row.runs,
    "cost": lambda row: row.cost_per_hour or 0,
}


def view(request: Request) -> tuple[str, Context]:
    fleet, asked = state_of(request).fleet, request.query_params.get
    unfinished = Counter(
        (each["metadata"]["namespace"], each["spec"]["cluster"])
        for each in fleet.runs.objects()
        if each.get("status", {}).get("state") not in FINAL_STATES
    )
    rows = [_row(fleet.status(each), unfinished[address_of(each)]) for each in fleet.listed()]
    chosen = [
        row
        for row in rows
        if holds_words(asked("search", ""), row.status.name, row.status.namespace)
        and asked("namespace") in (None, row.status.namespace)
        and asked("state") in (None, row.status.phase, row.concern and "attention")
    ]
    return "clusters.html", {
        "all": rows,
        "paged": Paged.of(in_order(chosen, _ORDERS, asked("order", "")), asked("page")),
        "namespaces": sorted({row.status.namespace for row in rows}),
        "states": {"attention": "Needs attention"} | {each: each for each in get_args(Phase)},
        "cost_per_hour": sum(row.cost_per_hour or 0 for row in rows),
    }


def _row(status: Status, runs: int) -> Row:
    price = cost_per_hour(status.bill) if status.bill else None
    return Row(status, next(concerns_of(status), None), price, runs)
