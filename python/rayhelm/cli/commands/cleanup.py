"""`rayhelm cleanup`: lists, then removes, what deleted clusters and `ray down` left behind."""

import argparse
import sys

from rayhelm.api import labels
from rayhelm.cli.support.arguments import add_target_arguments, target_of
from rayhelm.clients.kube import Kind, MissingRight, label
from rayhelm.sdk.leftover_search import find_leftovers, is_working_head
from rayhelm.sdk.leftovers import remove, sweep_redis, wait_for_pods


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="only this cluster's leftovers")
    parser.add_argument("--yes", action="store_true", help="remove them, rather than list them")
    parser.add_argument(
        "--force", action="store_true", help="also a cluster whose ownerless head may still run"
    )
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    skipped: list[str] = []

    def on_skipped(kind: Kind, error: MissingRight) -> None:
        print(f"Skipped {kind.plural}: {error}", file=sys.stderr)
        skipped.append(kind.plural)

    found = find_leftovers(target, args.name, on_skipped)
    if not found:
        but = f", unless among its {', '.join(skipped)}" if skipped else ""
        print(f"Nothing is left behind in namespace {target.namespace}{but}.", file=sys.stderr)
        return 0
    in_use = set() if args.force else {each.origin for each in found if is_working_head(each)}
    has_left_keys = False
    if not args.yes:
        for leftover in found:
            print(f"{leftover.origin}: {leftover}")
        print("Nothing was removed. Add --yes to remove these.", file=sys.stderr)
    else:
        doomed = [each for each in found if each.origin not in in_use]
        records = [each for each in doomed if label(each.obj, labels.REDIS_KEYS_OF)]
        doomed = [each for each in doomed if each not in records]
        remove(target.kube, doomed)
        for leftover in doomed:
            print(f"Removed {leftover}", flush=True)
        for line in wait_for_pods(target.kube, doomed):
            print(line, file=sys.stderr)
        for message, to_give_up in sweep_redis(target.kube, (each.obj for each in records)):
            if to_give_up:
                has_left_keys = True
                print(message, to_give_up, file=sys.stderr)
            else:
                print(message, flush=True)
    for name in sorted(in_use):
        print(
            f"Cluster {name} is kept: its head may still run, so it may be in use. "
            "Add --force to remove it.",
            file=sys.stderr,
        )
    return 1 if args.yes and (in_use or has_left_keys) else 0
