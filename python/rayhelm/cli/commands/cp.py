"""`rayhelm cp`: copies a file or a folder to or from a head or a worker."""

import argparse
import re
from pathlib import Path

from rayhelm.cli.support.arguments import add_head_timeout_argument, add_target_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.errors import InvalidInput
from rayhelm.jobs.package import MIB
from rayhelm.sdk import ray_pod, transfer

_REMOTE = re.compile(r"[a-z0-9][a-z0-9.-]*:")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(refuse=parser.error)
    place = "a path here, or NAME:PATH in a cluster's head or in a worker's pod"
    parser.add_argument("source", metavar="SOURCE", help=place)
    parser.add_argument("destination", metavar="DESTINATION", help="the same")
    add_head_timeout_argument(parser)
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    source, destination = _REMOTE.match(args.source), _REMOTE.match(args.destination)
    if bool(source) == bool(destination):
        args.refuse("one path must be NAME:PATH, and one local; write ./ before a local one with :")
    if destination and not Path(args.source).expanduser().exists():
        raise InvalidInput(f"There is no {args.source} on this machine. Check the path.")
    name, _, path = (args.source if source else args.destination).partition(":")
    output, path = Terminal(), path or "."
    # A head that had to be woken would hold nothing to fetch.
    pod = ray_pod.find(target_of(args), name, output, args.timeout, wakes=not source)
    if source:
        size = transfer.download(pod, path, args.destination, output)
    else:
        size = transfer.upload(pod, args.source, path, output)
    output.say(f"Copied {size / MIB:.1f} MiB {'from' if source else 'to'} pod {pod.name}.")
    return 0
