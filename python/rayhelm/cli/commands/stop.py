"""`rayhelm stop`: ends runs, without a retry."""

import argparse

from rayhelm.cli.support.arguments import add_run_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.errors import RayhelmError
from rayhelm.sdk import records
from rayhelm.sdk.record_watch import RecordWatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="a run, as `rayhelm jobs` lists it")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target, output = target_of(args), Terminal()
    user, watches, code = target.user(), {}, 0
    # All are told before any is awaited, or the queue would start those that come later.
    for run_id in dict.fromkeys(args.ids):
        try:
            record = records.find(target, run_id, args.cluster)
            name = record["metadata"]["name"]
            if records.news_of(record).is_final:
                print(f"{run_id} had already ended.", flush=True)
                continue
            record = records.ask_to_stop(target, name, user)
            watches[run_id] = RecordWatch(target, name, output, args.timeout, record=record)
        except RayhelmError as error:
            output.say(str(error))
            code = 1
    for run_id, watch in watches.items():
        try:
            state = watch.until_final().state
            said = f"Stopped {run_id}." if state == "Stopped" else f"{run_id} had already ended."
            print(said, flush=True)
        except RayhelmError as error:
            output.say(f"{run_id} is marked to stop, but has not been seen to end. {error}")
            code = 1
    return code
