"""`rayhelm logs`: the log of a run."""

import argparse

from rayhelm.cli.support.arguments import add_run_arguments, count, target_of
from rayhelm.jobs.output import terminal
from rayhelm.sdk import records, run_logs
from rayhelm.sdk.record_watch import RecordWatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="the run, as `rayhelm jobs` lists it")
    add("-f", "--follow", action="store_true", help="go on until it ends, and exit with its code")
    add("--tail", type=count, metavar="N", help="begin with the last N lines")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target, output = target_of(args), terminal(args.tail)
    record = records.find(target, args.id, args.cluster)
    if args.follow:
        watch = RecordWatch(target, record["metadata"]["name"], output, args.timeout, record=record)
        return run_logs.follower_for(watch, output)()
    run_logs.show(target, record, output)
    output.release()
    return 0
