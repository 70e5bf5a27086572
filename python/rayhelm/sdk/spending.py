"""What clusters have spent, by day and pod type or by run, and how much of it idle."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from rayhelm.api.bill import DAYS_KEPT, Bill, Prices, added, days_until
from rayhelm.api.fields import StatusModel
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import Json
from rayhelm.errors import InvalidInput, Unavailable
from rayhelm.sdk import records
from rayhelm.sdk.notebook import Row, html
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.shares import GROUPINGS, shares
from rayhelm.sdk.target import Target, status_of
from rayhelm.sdk.times import Moment, utc_day

MIXED_PRICES = "The total adds default prices to yours. Set `cost` in every cluster."
_UNITS = {
    "Default": "No `cost` is set, so an hour costs 1 a CPU, 0.125 a GiB and 30 a GPU.",
    "HeadEstimated": "The head's type has no `cost`, so it is priced by size, like the nearest "
    "worker type. Set its `cost` to be exact.",
}


@dataclass(frozen=True)
class Period:
    """Whole days in UTC, of those that a bill keeps."""

    since: str
    until: str
    now: float
    words: str
    note: str | None
    """Says which days were asked for in vain."""

    @classmethod
    def of(cls, since: Moment | None = None, until: Moment | None = None) -> Self:
        now = time.time()
        kept, today = timestamp(now - (DAYS_KEPT - 1) * 86400)[:10], timestamp(now)[:10]
        asked = kept if since is None else utc_day(since)
        first, last = max(asked, kept), today if until is None else utc_day(until)
        if since and until and asked > last:
            raise InvalidInput("--since is after --until")
        words = f"from {first} to {last}" if since or until else f"in the last {DAYS_KEPT} days"
        note = f"A bill keeps {DAYS_KEPT} days, so those before {kept} are missing."
        return cls(first, last, now, words, note if asked < kept else None)


class Amounts(StatusModel):
    pod_hours: float
    cost: float
    idle_cost: float
    idle_share: float | None
    """None where nothing was spent."""

    def _cells(self) -> Row:
        idle = None if self.idle_share is None else f"{self.idle_share:.0%}"
        return {"Pod hours": f"{self.pod_hours:,.2f}", "Cost": f"{self.cost:,.2f}", "Idle": idle}


class TypeCost(Amounts):
    name: str


class DayCost(Amounts):
    date: str
    pod_types: list[TypeCost]


class Share(StatusModel):
    name: str
    cost: float


class Total(Amounts):
    cost_per_hour: float

    def headline(self, period: str) -> str:
        idle = f", {self.idle_share:.0%} of it idle" if self.cost else ""
        return f"{self.cost:,.2f} {period}{idle}. Now {self.cost_per_hour:g} an hour."


class Cost(Total):
    """What `rayhelm cost` shows of one cluster."""

    name: str
    namespace: str
    notes: list[str]
    period: str
    """In words."""
    prices: Prices
    pod_types: list[TypeCost]
    days: list[DayCost]
    by: str | None = None
    rows: list[Share] = []
    """With `by`. They add up to `cost`."""

    @property
    def title(self) -> str:
        return f"{self.name} in namespace {self.namespace}: {self.headline(self.period)}"

    def as_dict(self) -> Json:
        """As `rayhelm cost -o json` has it."""
        unused = {"period"} if self.by else {"period", "by", "rows"}
        return {"name": self.name} | self.model_dump(by_alias=True, exclude=unused)

    def _repr_html_(self) -> str:
        tables: list[list[Row]] = [
            [{"Day (UTC)": each.date, **each._cells()} for each in self.days],
            [{"Type": each.name, **each._cells()} for each in self.pod_types],
        ]
        if self.by:
            tables = [[{self.by.title(): x.name, "Cost": f"{x.cost:,.2f}"} for x in self.rows]]
        return html([self.title, *self.notes], *tables)


def statements(
    target: Target, name: str | None, period: Period, by: str | None = None
) -> tuple[list[Cost], list[str]]:
    """Of that cluster, or else of all. The notes say what is missing from them."""
    if by not in (None, *GROUPINGS):
        raise InvalidInput(f"A bill is shared out by one of {', '.join(GROUPINGS)}, not by {by}.")
    clusters = target.clusters(name)
    is_unserved = target.unserved_among(clusters)
    runs = runs_by_cluster(records.listed(target) if by else [])
    found, notes = [], []
    for each in clusters:
        own = runs.get((each["metadata"]["namespace"], each["metadata"]["name"]), [])
        if cost := statement(each, period, own, by, is_unserved(each)):
            found.append(cost)
        else:
            notes.append(why_no_bill(each))
    if not found:
        raise Unavailable("\n".join(notes))
    if period.note:
        notes.append(period.note)
    if len({each.prices == "Default" for each in found}) > 1:
        notes.append(MIXED_PRICES)
    return found, notes


def runs_by_cluster(runs: Iterable[Json]) -> dict[tuple[str, str], list[Json]]:
    """By namespace and name."""
    found = defaultdict(list)
    for record in runs:
        for cluster in records.clusters_of(record):
            found[record["metadata"]["namespace"], cluster].append(record)
    return found


def statement(
    cluster: Json,
    period: Period,
    runs: Sequence[Json] = (),
    by: str | None = None,
    unserved: bool = False,
) -> Cost | None:
    """`runs` are those of that cluster. None where it has no bill."""
    if (bill := status_of(cluster).bill) is None:
        return None
    days = [x for x in days_until(bill, period.now) if period.since <= x.date <= period.until]
    return Cost(
        name=cluster["metadata"]["name"],
        namespace=cluster["metadata"]["namespace"],
        notes=_notes(cluster, bill, unserved),
        period=period.words,
        prices=bill.prices,
        **_amounts(each for day in days for each in day.pod_types.values()),
        cost_per_hour=cost_per_hour(bill),
        pod_types=_types(each for day in days for each in day.pod_types.items()),
        days=[
            DayCost(
                date=x.date, pod_types=_types(x.pod_types.items()), **_amounts(x.pod_types.values())
            )
            for x in days
        ],
        by=by,
        rows=[Share(name=name, cost=cost) for name, cost in shares(days, runs, by)] if by else [],
    )


def cost_per_hour(bill: Bill) -> float:
    """Of all pods that exist now, the head too."""
    return round(sum(rate.pods * rate.price for rate in bill.rates), 6)


def total(costs: Sequence[Cost]) -> Total:
    amounts = _amounts([each.pod_hours, each.cost, each.idle_cost] for each in costs)
    return Total(**amounts, cost_per_hour=round(sum(each.cost_per_hour for each in costs), 6))


def why_no_bill(cluster: Json) -> str:
    name = cluster["metadata"]["name"]
    if status_of(cluster).observed_generation < 0:
        return f"Cluster {name} has no bill: no operator has seen it. Check the operator's pod."
    return (
        f"Cluster {name} has no bill: the CRD or the operator is older than this command. Run "
        "`kubectl apply --server-side --force-conflicts -f charts/rayhelm/crds/`, then upgrade the "
        "operator's release. If that is current, the bill shows once the cluster next scales."
    )


def _amounts(parts: Iterable[list[float]]) -> Json:
    hours, cost, idle = (round(each, 6) for each in added(parts))
    share = round(idle / cost, 4) if cost else None
    return {"pod_hours": hours, "cost": cost, "idle_cost": idle, "idle_share": share}


def _types(parts: Iterable[tuple[str, list[float]]]) -> list[TypeCost]:
    """The dearest first."""
    by_type = defaultdict(list)
    for name, amounts in parts:
        by_type[name].append(amounts)
    found = [TypeCost(name=name, **_amounts(each)) for name, each in by_type.items()]
    return sorted(found, key=lambda each: (-each.cost, each.name))


def _notes(cluster: Json, bill: Bill, unserved: bool) -> list[str]:
    notes = [_UNITS[bill.prices]] if bill.prices in _UNITS else []
    if unserved:
        notes.append("No operator serves it, so this assumes that its last known pods still run.")
    if service := service_of(cluster):
        notes.append(f"This is part of the bill of the RayService {service}.")
    return notes
