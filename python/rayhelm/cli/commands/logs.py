"""`rayhelm logs`: the log of a run, or those of a Serve application's replicas."""

import argparse

from rayhelm.cli.support.arguments import add_run_arguments, count, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.sdk import records, run_logs
from rayhelm.sdk.record_watch import RecordWatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("id", nargs="?", metavar="ID", help="the run, as `rayhelm jobs` lists it")
    source.add_argument(
        "--serve",
        metavar="NAME[/APPLICATION[/DEPLOYMENT]]",
        help="the replicas of this service or cluster, in place of a run",
    )
    add = parser.add_argument
    add("-f", "--follow", action="store_true", help="go on until it ends, and exit with its code")
    add("--tail", type=count, metavar="N", help="begin with the last N lines")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    if args.serve:
        from rayhelm.sdk.serve_logs import ServeLogs

        ServeLogs(target, *args.serve.split("/", 2)).copy(Terminal(), args.follow, args.tail)
        return 0
    record, output = records.find(target, args.id, args.cluster), Terminal(args.tail)
    watch = RecordWatch(target, record["metadata"]["name"], output, args.timeout, record=record)
    return run_logs.copy(watch, output, args.follow)
