"""`rayhelm suspend`: removes all of a cluster's pods, and asks first if that would end work."""

import argparse
import sys

from rayhelm.cli.support.arguments import add_cluster_arguments, target_of
from rayhelm.cli.support.table import printable
from rayhelm.errors import RayhelmError
from rayhelm.sdk.survey import work_of
from rayhelm.sdk.suspension import find, is_suspended, set_suspended

_MOST_LINES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument("--yes", action="store_true", help="end running work without asking")


def run(args: argparse.Namespace) -> int:
    target, name = target_of(args), args.name
    cluster = find(target, name)
    was_suspended = is_suspended(cluster)
    if not (args.yes or was_suspended) and (work := work_of(target, cluster)):
        _confirm(name, work)
    set_suspended(target, cluster, True)
    print(f"{name} is already suspended." if was_suspended else f"Suspended {name}.")
    return 0


def _confirm(name: str, work: list[str]) -> None:
    more = [f"and {len(work) - _MOST_LINES} more"] if len(work) > _MOST_LINES else []
    shown = map(printable, [*work[:_MOST_LINES], *more])
    warning = "\n  ".join([f"Suspending {name} would end:", *shown])
    if not sys.stdin.isatty():
        raise RayhelmError(f"{warning}\nThere is no terminal to ask on. Add --yes to go ahead.")
    print(f"{warning}\nSuspend it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RayhelmError(f"{name} was not suspended.")
