"""`rayhelm resume`: starts a suspended cluster again."""

import argparse

from rayhelm.sdk.suspension import add_cluster_arguments, find, is_suspended, set_suspended
from rayhelm.sdk.target import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target = Target.of(args)
    cluster = find(target, args.name)
    set_suspended(target, cluster, False)
    print(f"Resumed {args.name}." if is_suspended(cluster) else f"{args.name} is not suspended.")
    return 0
