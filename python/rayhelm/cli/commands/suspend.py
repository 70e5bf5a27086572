"""`rayhelm suspend`: removes all of a cluster's pods, and asks first if that would end work."""

import argparse
import sys

from rayhelm.cli.support.arguments import add_cluster_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.errors import Busy
from rayhelm.sdk.cluster import Cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument("--yes", action="store_true", help="end running work without asking")


def run(args: argparse.Namespace) -> int:
    target, name = target_of(args), args.name
    cluster = Cluster(target, target.cluster(name), Terminal())
    try:
        has_changed = cluster.suspend(force=args.yes)
    except Busy as warning:
        _confirm(name, warning)
        has_changed = cluster.suspend(force=True)
    print(f"Suspended {name}." if has_changed else f"{name} is already suspended.")
    return 0


def _confirm(name: str, warning: Busy) -> None:
    if not sys.stdin.isatty():
        raise Busy(f"{warning}\nThere is no terminal to ask on. Add --yes to go ahead.")
    print(f"{warning}\nSuspend it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Busy(f"{name} was not suspended.")
