"""The flags that commands which talk to Kubernetes share."""

import argparse
import math

from rayhelm.clients.kube import Kube
from rayhelm.sdk.target import Target


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--namespace", help="the namespace (default: the context's)")
    parser.add_argument("--context", help="the kubeconfig context (default: the current one)")
    parser.add_argument("--kubeconfig", help="the kubeconfig file (default: $KUBECONFIG)")


def target_of(args: argparse.Namespace) -> Target:
    kube = Kube.connect(args.context, kubeconfig=args.kubeconfig)
    return Target(kube, args.namespace or kube.namespace)


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the cluster or the service")
    add_target_arguments(parser)


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the cluster (default: all)")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    add_target_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """For a command that is given the ids of runs."""
    parser.add_argument("--cluster", metavar="NAME", help="where to look (default: in all)")
    add_timeout_argument(parser)
    add_target_arguments(parser)


def add_timeout_argument(parser: argparse.ArgumentParser, default: str = "no limit") -> None:
    parser.add_argument(
        "--timeout",
        type=int,
        default=math.inf,
        metavar="SECONDS",
        help=f"the longest that any wait for the cluster may last (default: {default})",
    )


def count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 9):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 to 999999999")
    return int(text)
