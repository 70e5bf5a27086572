"""`rayhelm status`: why is my job not running?"""

import argparse
import json
import os
import sys
import time
from contextlib import suppress

from rayhelm.cli.support.arguments import add_report_arguments, target_of
from rayhelm.cli.support.screen import render
from rayhelm.errors import RayhelmError
from rayhelm.sdk.status import statuses
from rayhelm.sdk.target import Target

_POLL_SECONDS = 1.0
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_report_arguments(parser)
    parser.add_argument("-w", "--watch", action="store_true", help="show it again on each change")


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    report = _report(target, args)
    if not args.watch:
        print(report)
        return 0
    with suppress(KeyboardInterrupt):
        _watch(target, args, report)
    return 0


def _watch(target: Target, args: argparse.Namespace, report: str) -> None:
    redraw = args.output == "text" and sys.stdout.isatty()
    gap = "\n" if args.output == "text" else ""
    shown, stream = None, sys.stdout
    while True:
        if report != shown:
            print(_CLEAR_SCREEN + report if redraw else report + gap, file=stream, flush=True)
            shown = report
        time.sleep(_POLL_SECONDS)
        try:
            report, stream = _report(target, args), sys.stdout
        except RayhelmError as error:
            report, stream = str(error), sys.stderr


def _report(target: Target, args: argparse.Namespace) -> str:
    found = statuses(target, args.name)
    if args.output == "json":
        entries = [each.as_dict() for each in found]
        document = entries[0] if args.name else {"clusters": entries}
        return json.dumps(document, indent=None if args.watch else 2)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return "\n\n".join(render(each, colour) for each in found)
