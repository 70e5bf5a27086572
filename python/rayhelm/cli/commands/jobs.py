"""`rayhelm jobs`: what ran, how it ended, and who started it."""

import argparse
import json
from datetime import timedelta

from rayhelm.cli.support.arguments import add_report_arguments, checked_by, target_of
from rayhelm.cli.support.table import table
from rayhelm.cli.support.terminal import Terminal
from rayhelm.sdk import records
from rayhelm.sdk.history import RunFilter, RunSummary, states_in, summaries
from rayhelm.sdk.text import printable
from rayhelm.sdk.times import moment

_COLUMNS = [
    *("NAMESPACE", "ID", "CLUSTER", "STATE", "EXIT", "STARTED", "DURATION", "ATTEMPTS", "BY"),
    *("COMMAND", "REASON"),
]
_COMMAND_WIDTH, _REASON_WIDTH = 40, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_report_arguments(parser)
    add, a_time = parser.add_argument, checked_by(moment)
    add("--state", action="append", type=checked_by(states_in), help="only in this state; repeats")
    add("--user", action="append", help="only runs of this user, as under BY; repeats")
    forms = "such as 2026-03-01, 2026-03-01T14:30 (UTC), or 2h for two hours ago"
    add("--since", type=a_time, metavar="TIME", help=f"only runs made since, {forms}")
    add("--until", type=a_time, metavar="TIME", help="only those made until")


def run(args: argparse.Namespace) -> int:
    target, wanted = target_of(args), RunFilter.of(args.state, args.user, args.since, args.until)
    found = summaries(records.history(target, args.name))
    runs = list(filter(wanted.matches, found))
    if args.output == "json":
        print(json.dumps({"runs": [each.as_dict() for each in runs]}, indent=2))
    elif runs:
        first = 0 if args.all_namespaces else 1
        print("\n".join(table([row[first:] for row in (_COLUMNS, *map(_row, runs))])))
    else:
        where = "any namespace" if args.all_namespaces else f"namespace {target.namespace}"
        Terminal().say(f"Found no {'such ' * bool(found)}run in {where}.")
    return 0


def _row(run: RunSummary) -> list[str]:
    duration = timedelta(seconds=run.seconds) if run.started else None
    cells = [
        *(run.namespace, run.id, run.cluster, run.state, run.exit_code, run.started, duration),
        *(run.attempts, run.by, _shortened(run.command, _COMMAND_WIDTH)),
        None if run.state == "Succeeded" else _shortened(run.message, _REASON_WIDTH),
    ]
    return ["-" if cell is None else printable(cell) for cell in cells]


def _shortened(text: str | None, width: int) -> str | None:
    line = " ".join((text or "").split())
    return (line if len(line) <= width else f"{line[: width - 3]}...") or None
