"""`rayhelm jobs`: what ran, how it ended, and who started it."""

import argparse
import json
from datetime import timedelta

from rayhelm.api.times import timestamp
from rayhelm.cli.support.arguments import add_report_arguments, target_of
from rayhelm.cli.support.screen import printable, table
from rayhelm.clients.kube import Json
from rayhelm.sdk.reach import terminal
from rayhelm.sdk.runs import Run, list_runs
from rayhelm.sdk.survey import Survey

_COLUMNS = ["ID", "CLUSTER", "STATE", "EXIT", "STARTED", "DURATION", "ATTEMPTS", "BY"]

add_arguments = add_report_arguments


def run(args: argparse.Namespace) -> int:
    target, output = target_of(args), terminal()
    survey = Survey(target, args.name, output)
    runs = list_runs(survey)
    if args.output == "json":
        unasked = [{"cluster": each.cluster, "reason": each.why} for each in survey.unasked]
        print(json.dumps({"runs": list(map(_entry, runs)), "notAsked": unasked}, indent=2))
    elif runs:
        print("\n".join(table([_COLUMNS, *map(_row, runs)])), flush=True)
    elif not survey.unasked:
        output.say(f"Found no run in namespace {target.namespace}.")
    for each in survey.unasked:
        output.say(f"Of {each.cluster}, only Kubernetes Jobs can be listed. {each.why}")
    return 1 if survey.doubts else 0


def _entry(run: Run) -> Json:
    return {
        "id": run.id,
        "job": run.job,
        "cluster": run.cluster,
        "state": run.state,
        "exitCode": run.exit_code,
        "started": timestamp(run.started),
        "seconds": run.seconds,
        "attempts": run.attempts,
        "by": run.by,
    }


def _row(run: Run) -> list[str]:
    duration = timedelta(seconds=run.seconds)
    started = timestamp(run.started)
    cells = (run.id, run.cluster, run.state, run.exit_code, started, duration, run.attempts, run.by)
    return ["-" if cell is None else printable(cell) for cell in cells]
