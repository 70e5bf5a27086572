"""`rayhelm promote`: lets a service's canary take all requests."""

import argparse

from rayhelm.cli.support.arguments import add_cluster_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.sdk.cluster import Cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument(
        "--canary", metavar="CLUSTER", help="fail unless this cluster is still the canary"
    )


def run(args: argparse.Namespace) -> int:
    target, name = target_of(args), args.name
    canary = Cluster(target, target.cluster(name), Terminal()).promote(canary=args.canary)
    print(f"Promoted {canary}. Follow the rollout with `rayhelm status {name} --watch`.")
    return 0
