"""`rayhelm resume`: starts a suspended cluster again."""

import argparse

from rayhelm.cli.support.arguments import add_cluster_arguments, target_of
from rayhelm.sdk.suspension import find, is_suspended, set_suspended

add_arguments = add_cluster_arguments


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    cluster = find(target, args.name)
    set_suspended(target, cluster, False)
    print(f"Resumed {args.name}." if is_suspended(cluster) else f"{args.name} is not suspended.")
    return 0
