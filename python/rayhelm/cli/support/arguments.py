"""The flags that commands which talk to Kubernetes share."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

from rayhelm.errors import InvalidInput
from rayhelm.sdk.target import Target

_Value = TypeVar("_Value")


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--namespace", help="the namespace (default: the context's)")
    parser.add_argument("--context", help="the kubeconfig context (default: the current one)")
    parser.add_argument("--kubeconfig", help="the kubeconfig file (default: $KUBECONFIG)")


def target_of(args: argparse.Namespace) -> Target:
    everywhere = getattr(args, "all_namespaces", False)
    if everywhere and (args.name or args.namespace):
        args.refuse("-A takes neither NAME nor -n")
    return Target.connect(args.namespace, args.context, args.kubeconfig, everywhere)


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the cluster or the service")
    add_target_arguments(parser)


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the cluster (default: all)")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="in every namespace")
    parser.set_defaults(refuse=parser.error)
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


def add_head_timeout_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=int,
        default=120,
        metavar="SECONDS",
        help="how long to wait for a head that is not ready (default: %(default)s)",
    )


def parsed_by(parse: Callable[[str], _Value]) -> Callable[[str], _Value]:
    """An argument's `type`, from a function of the SDK. What that refuses is a wrong call."""

    def parsed(text: str) -> _Value:
        try:
            return parse(text)
        except InvalidInput as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parsed


def checked_by(parse: Callable[[str], object]) -> Callable[[str], str]:
    """The same, where the SDK takes the text itself."""

    def checked(text: str) -> str:
        parsed_by(parse)(text)
        return text

    return checked


def count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 9):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 to 999999999")
    return int(text)
