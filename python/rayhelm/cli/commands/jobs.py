"""`rayhelm jobs`: what ran, how it ended, and who started it. The records alone answer."""

import argparse
import json
import math
import time
from collections import Counter
from datetime import timedelta
from typing import get_args

from rayhelm.api import run_marks
from rayhelm.api.run import State, queue_order
from rayhelm.api.times import seconds_of
from rayhelm.cli.support.arguments import add_report_arguments, target_of
from rayhelm.cli.support.table import printable, table
from rayhelm.cli.support.times import last_moment, moment
from rayhelm.clients.kube import Json, label
from rayhelm.jobs.output import terminal
from rayhelm.sdk import records

_COLUMNS = [
    *("ID", "CLUSTER", "STATE", "EXIT", "STARTED", "DURATION", "ATTEMPTS", "BY"),
    *("COMMAND", "REASON"),
]
_STATES = {state.lower(): state for state in get_args(State)}
_COMMAND_WIDTH, _REASON_WIDTH = 40, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_report_arguments(parser)
    add = parser.add_argument
    add("--state", action="extend", type=_states, help="only runs in this state; repeats")
    add("--user", action="append", help="only runs of this user, as under BY; repeats")
    forms = "such as 2026-03-01, 2026-03-01T14:30 (UTC), or 2h for two hours ago"
    add("--since", type=moment, default=0, metavar="TIME", help=f"only runs made since, {forms}")
    add("--until", type=last_moment, default=math.inf, metavar="TIME", help="only those made until")


def _states(text: str) -> list[str]:
    try:
        return [_STATES[each.strip().lower()] for each in text.split(",")]
    except KeyError:
        known = ", ".join(_STATES.values())
        raise argparse.ArgumentTypeError(f"{text} is not one of {known}") from None


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    found = records.listed(target, args.name)
    if args.name and not found:
        target.cluster(args.name)  # A misspelled name must not look like an idle cluster.
    places = _places(found)
    entries = [
        entry
        for record in found
        if args.since <= records.created(record) <= args.until
        and (entry := _entry(record, places.get(record["metadata"]["uid"])))
        and entry["state"] in (args.state or [entry["state"]])
        and entry["by"] in (args.user or [entry["by"]])
    ]
    if args.output == "json":
        print(json.dumps({"runs": entries}, indent=2))
    elif entries:
        print("\n".join(table([_COLUMNS, *map(_row, entries)])))
    else:
        terminal().say(f"Found no {'such ' * bool(found)}run in namespace {target.namespace}.")
    return 0


def _places(found: list[Json]) -> dict[str, int]:
    """By uid. Far back in a queue, a record's own place may be old."""

    def order(record: Json) -> tuple[int, int]:
        priority = str(record["spec"].get("priority", 0))
        is_number = priority.removeprefix("-").isdecimal()
        return queue_order(int(priority) if is_number else 0, record["status"].get("serial") or 0)

    lengths: Counter[str] = Counter()
    places = {}
    for record in sorted((x for x in found if x.get("status", {}).get("place")), key=order):
        lengths[record["spec"]["cluster"]] += 1
        places[record["metadata"]["uid"]] = lengths[record["spec"]["cluster"]]
    return places


def _entry(record: Json, place: int | None) -> Json:
    status = record.get("status", {})
    started, ended = seconds_of(status.get("started")), seconds_of(status.get("ended"))
    message = status.get("message")
    if message and place:
        message = message.replace(str(status["place"]), str(place), 1)
    return {
        "id": records.id_of(record),
        "job": label(record, run_marks.JOB) or None,
        "cluster": record["spec"]["cluster"],
        "state": status.get("state", "Pending"),
        "exitCode": status.get("exitCode"),
        "started": status.get("started"),
        "seconds": max(round((ended or time.time()) - started), 0) if started else 0,
        "attempts": status.get("tries", 0),
        "by": records.user_of(record),
        "command": str(record["spec"]["entrypoint"]),
        "reason": status.get("reason"),
        "message": message,
        "place": place,
        "created": record["metadata"]["creationTimestamp"],
        "ended": status.get("ended"),
    }


def _row(entry: Json) -> list[str]:
    duration = timedelta(seconds=entry["seconds"]) if entry["started"] else None
    cells = [
        *(entry[key] for key in ("id", "cluster", "state", "exitCode", "started")),
        *(duration, entry["attempts"], entry["by"], _shortened(entry["command"], _COMMAND_WIDTH)),
        None if entry["state"] == "Succeeded" else _shortened(entry["message"], _REASON_WIDTH),
    ]
    return ["-" if cell is None else printable(cell) for cell in cells]


def _shortened(text: str | None, width: int) -> str | None:
    line = " ".join((text or "").split())
    return (line if len(line) <= width else f"{line[: width - 3]}...") or None
