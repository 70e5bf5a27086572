"""`rayhelm resume`: starts a suspended cluster again."""

import argparse

from rayhelm.cli.support.arguments import add_cluster_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.sdk.cluster import Cluster

add_arguments = add_cluster_arguments


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    was_suspended = Cluster(target, target.cluster(args.name), Terminal()).resume()
    print(f"Resumed {args.name}." if was_suspended else f"{args.name} is not suspended.")
    return 0
