"""`rayhelm cost`: what clusters have spent, by day and pod type or by run, and how much idle."""

import argparse
import json
import sys
import time
from collections.abc import Iterator

from rayhelm.api.bill import DAYS_KEPT, Bill, Day, added, days_until
from rayhelm.api.times import timestamp
from rayhelm.cli.support.arguments import add_report_arguments, target_of
from rayhelm.cli.support.table import printable, table
from rayhelm.cli.support.times import utc_day
from rayhelm.clients.kube import Json
from rayhelm.errors import RayhelmError
from rayhelm.sdk import records
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.shares import GROUPINGS, apportion, shares
from rayhelm.sdk.target import status_of

_BAR_WIDTH = 30
_BUSY, _IDLE = "#", "."
_UNITS = {
    "Default": "No `cost` is set, so an hour costs 1 a CPU, 0.125 a GiB and 30 a GPU.",
    "HeadEstimated": "The head's type has no `cost`, so it is priced by size, like the nearest "
    "worker type. Set its `cost` to be exact.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_report_arguments(parser)
    parser.set_defaults(refuse=parser.error)
    add = parser.add_argument
    add("--by", choices=list(GROUPINGS), help="share the bill out among these")
    add(
        "--since",
        type=utc_day,
        metavar="DAY",
        help="the first day in UTC, such as 2026-03-01, or 7d for a week ago",
    )
    add("--until", type=utc_day, metavar="DAY", help="the last day in UTC")


def run(args: argparse.Namespace) -> int:
    if args.since and args.until and args.since > args.until:
        args.refuse("--since is after --until")
    target, now = target_of(args), time.time()
    clusters = target.clusters(args.name)
    unserved = {kind for kind in {each["kind"] for each in clusters} if target.is_unserved(kind)}
    runs = records.listed(target) if args.by else []
    first = timestamp(now - (DAYS_KEPT - 1) * 86400)[:10]
    since, until = max(args.since or first, first), args.until or timestamp(now)[:10]
    is_chosen = args.since or args.until
    period = f"from {since} to {until}" if is_chosen else f"in the last {DAYS_KEPT} days"
    entries, missing = [], []
    for cluster in clusters:
        name = cluster["metadata"]["name"]
        if bill := status_of(cluster).bill:
            notes = _notes(cluster, bill, cluster["kind"] in unserved)
            entry = {"name": name, "namespace": target.namespace, "notes": notes}
            days = [each for each in days_until(bill, now) if since <= each.date <= until]
            entry |= statement(bill, days)
            if args.by:
                rows = shares(days, [x for x in runs if records.is_on(x, name)], args.by)
                entry |= {"by": args.by, "rows": [{"name": x, "cost": cost} for x, cost in rows]}
            entries.append(entry)
        else:
            missing.append(_why_no_bill(cluster))
    if not entries:
        raise RayhelmError("\n".join(missing))
    if args.since and args.since < first:
        missing.append(f"A bill keeps {DAYS_KEPT} days, so those before {first} are missing.")
    if len({each["prices"] == "Default" for each in entries}) > 1:
        missing.append("The total adds default prices to yours. Set `cost` in every cluster.")
    for note in missing:
        print(note, file=sys.stderr)
    total = _amounts([[x["podHours"], x["cost"], x["idleCost"]] for x in entries])
    total["costPerHour"] = round(sum(each["costPerHour"] for each in entries), 6)
    if args.output == "json":
        print(json.dumps(entries[0] if args.name else {"clusters": entries} | total, indent=2))
        return 0
    screens = ["\n".join(lines(each, period)) for each in entries]
    if len(entries) > 1:
        screens.append(f"Namespace {target.namespace}: {_headline(total, period)}")
    print("\n\n".join(screens))
    return 0


def statement(bill: Bill, days: list[Day]) -> Json:
    by_type: dict[str, list[list[float]]] = {}
    for day in days:
        for name, amounts in day.pod_types.items():
            by_type.setdefault(name, []).append(amounts)
    return {
        "prices": bill.prices,
        **_amounts([each for parts in by_type.values() for each in parts]),
        "costPerHour": round(sum(rate.pods * rate.price for rate in bill.rates), 6),
        "podTypes": _types(by_type),
        "days": [
            {
                "date": day.date,
                **_amounts(list(day.pod_types.values())),
                "podTypes": _types({name: [each] for name, each in day.pod_types.items()}),
            }
            for day in days
        ],
    }


def lines(entry: Json, period: str) -> Iterator[str]:
    yield f"{entry['name']} in namespace {entry['namespace']}: {_headline(entry, period)}"
    yield from entry["notes"]
    if "by" in entry:
        yield ""
        yield from _shares_table(entry)
        return
    for title, key, rows in (("DAY (UTC)", "date", "days"), ("TYPE", "name", "podTypes")):
        if entry[rows]:
            yield ""
            yield from _table(title, {each[key]: each for each in entry[rows]})


def _amounts(parts: list[list[float]]) -> Json:
    hours, cost, idle = (round(each, 6) for each in added(parts))
    share = round(idle / cost, 4) if cost else None
    return {"podHours": hours, "cost": cost, "idleCost": idle, "idleShare": share}


def _types(parts: dict[str, list[list[float]]]) -> list[Json]:
    entries = [{"name": name} | _amounts(each) for name, each in parts.items()]
    return sorted(entries, key=lambda each: (-each["cost"], each["name"]))


def _headline(of: Json, period: str) -> str:
    idle = f", {of['idleShare']:.0%} of it idle" if of["cost"] else ""
    return f"{of['cost']:,.2f} {period}{idle}. Now {of['costPerHour']:g} an hour."


def _table(title: str, entries: dict[str, Json]) -> Iterator[str]:
    scale = _BAR_WIDTH / (max(each["cost"] for each in entries.values()) or 1)
    rows = [[title, "POD HOURS", "COST", "IDLE", f"{_BUSY} busy  {_IDLE} idle"]]
    for name, each in entries.items():
        busy = _BUSY * round((each["cost"] - each["idleCost"]) * scale)
        share = f"{each['idleShare']:.0%}" if each["cost"] else "-"
        bar = busy.ljust(round(each["cost"] * scale), _IDLE)
        rows.append([name, f"{each['podHours']:,.2f}", f"{each['cost']:,.2f}", share, bar])
    for column in (1, 2, 3):
        width = max(len(row[column]) for row in rows)
        for row in rows:
            row[column] = row[column].rjust(width)
    return table(rows)


def _shares_table(entry: Json) -> Iterator[str]:
    """Each rounded by itself, the rows would not add up to the headline."""
    costs = [round(each["cost"] * 10**6) for each in entry["rows"]]
    cents = apportion(round(round(entry["cost"], 2) * 100), costs)
    shown = ["COST", *(f"{each / 100:,.2f}" for each in cents)]
    names = [entry["by"].upper(), *(printable(each["name"]) for each in entry["rows"])]
    parts = ["SHARE", *(f"{each / sum(costs):.0%}" if any(costs) else "-" for each in costs)]
    width = max(map(len, shown))
    rows = zip(names, shown, parts, strict=True)
    return table([[name, cost.rjust(width), part.rjust(5)] for name, cost, part in rows])


def _notes(cluster: Json, bill: Bill, unserved: bool) -> list[str]:
    notes = [_UNITS[bill.prices]] if bill.prices in _UNITS else []
    if unserved:
        notes.append("No operator serves it, so this assumes that its last known pods still run.")
    if service := service_of(cluster):
        notes.append(f"This is part of the bill of the RayService {service}.")
    return notes


def _why_no_bill(cluster: Json) -> str:
    name = cluster["metadata"]["name"]
    if status_of(cluster).observed_generation < 0:
        return f"Cluster {name} has no bill: no operator has seen it. Check the operator's pod."
    return (
        f"Cluster {name} has no bill: the CRD or the operator is older than this command. Run "
        "`kubectl apply --server-side --force-conflicts -f charts/rayhelm/crds/`, then upgrade the "
        "operator's release. If that is current, the bill shows once the cluster next scales."
    )
