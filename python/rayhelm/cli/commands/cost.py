"""`rayhelm cost`: what clusters have spent, by day and pod type, and how much of it idle."""

import argparse
import json
import sys
import time
from collections.abc import Iterator

from rayhelm.api.bill import DAYS_KEPT, Bill, added, days_until
from rayhelm.cli.support.arguments import add_report_arguments, target_of
from rayhelm.cli.support.screen import table
from rayhelm.clients.kube import Json
from rayhelm.errors import UserError
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.readiness import is_unserved
from rayhelm.sdk.target import status_of

_BAR_WIDTH = 30
_BUSY, _IDLE = "#", "."
_UNITS = {
    "Default": "No `cost` is set, so an hour costs 1 a CPU, 0.125 a GiB and 30 a GPU.",
    "HeadEstimated": "The head's type has no `cost`, so it is priced by size, like the nearest "
    "worker type. Set its `cost` to be exact.",
}

add_arguments = add_report_arguments


def run(args: argparse.Namespace) -> int:
    target, now = target_of(args), time.time()
    clusters = target.clusters(args.name)
    unserved = {kind for kind in {each["kind"] for each in clusters} if is_unserved(target, kind)}
    entries, missing = [], []
    for cluster in clusters:
        name = cluster["metadata"]["name"]
        if bill := status_of(cluster).bill:
            notes = _notes(cluster, bill, cluster["kind"] in unserved)
            entry = {"name": name, "namespace": target.namespace, "notes": notes}
            entries.append(entry | statement(bill, now))
        else:
            missing.append(_why_no_bill(cluster))
    if not entries:
        raise UserError("\n".join(missing))
    if len({each["prices"] == "Default" for each in entries}) > 1:
        missing.append("The total adds default prices to yours. Set `cost` in every cluster.")
    for note in missing:
        print(note, file=sys.stderr)
    total = _amounts([[x["podHours"], x["cost"], x["idleCost"]] for x in entries])
    total["costPerHour"] = round(sum(each["costPerHour"] for each in entries), 6)
    if args.output == "json":
        print(json.dumps(entries[0] if args.name else {"clusters": entries} | total, indent=2))
        return 0
    screens = ["\n".join(lines(each)) for each in entries]
    if len(entries) > 1:
        screens.append(f"Namespace {target.namespace}: {_headline(total)}")
    print("\n\n".join(screens))
    return 0


def statement(bill: Bill, now: float) -> Json:
    days = days_until(bill, now)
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


def lines(entry: Json) -> Iterator[str]:
    yield f"{entry['name']} in namespace {entry['namespace']}: {_headline(entry)}"
    yield from entry["notes"]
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


def _headline(of: Json) -> str:
    idle = f", {of['idleShare']:.0%} of it idle" if of["cost"] else ""
    spent = f"{of['cost']:,.2f} in the last {DAYS_KEPT} days"
    return f"{spent}{idle}. Now {of['costPerHour']:g} an hour."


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
