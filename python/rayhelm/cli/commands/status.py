"""`rayhelm status`: why is my job not running?"""

import argparse
import json
import os
import sys
import time
from contextlib import suppress

from rayhelm.api import labels
from rayhelm.cli.support.arguments import add_target_arguments, target_of
from rayhelm.cli.support.screen import render
from rayhelm.clients.kube import Json
from rayhelm.errors import RayhelmError
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.readiness import queued_notes
from rayhelm.sdk.target import Target, status_of

_POLL_SECONDS = 1.0
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the cluster (default: all)")
    parser.add_argument("-w", "--watch", action="store_true", help="show it again on each change")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    report = _report(target, args)
    if not args.watch:
        print(report)
        return 0
    with suppress(KeyboardInterrupt):
        _watch(target, args, report)
    return 0


def _watch(target: Target, args: argparse.Namespace, report: str) -> None:
    redraw = args.output == "text" and sys.stdout.isatty()
    gap = "\n" if args.output == "text" else ""
    shown, stream = None, sys.stdout
    while True:
        if report != shown:
            print(_CLEAR_SCREEN + report if redraw else report + gap, file=stream, flush=True)
            shown = report
        time.sleep(_POLL_SECONDS)
        try:
            report, stream = _report(target, args), sys.stdout
        except RayhelmError as error:
            report, stream = str(error), sys.stderr


def _report(target: Target, args: argparse.Namespace) -> str:
    queued = list(queued_notes(target))
    try:
        clusters = target.clusters(args.name)
    except RayhelmError as error:
        # A preflight that waits is why there is no cluster yet.
        raise RayhelmError(" ".join([str(error), *queued])) from error
    unserved = {kind: target.is_unserved(kind) for kind in {each["kind"] for each in clusters}}
    views = [
        (
            cluster["metadata"]["name"],
            status_of(cluster),
            [*_notes(cluster, unserved[cluster["kind"]]), *queued],
        )
        for cluster in clusters
    ]
    if args.output == "json":
        entries = [
            {"name": name, "namespace": target.namespace, "notes": notes}
            | status.model_dump(by_alias=True)
            for name, status, notes in views
        ]
        document = entries[0] if args.name else {"clusters": entries}
        return json.dumps(document, indent=None if args.watch else 2)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return "\n\n".join(
        render(f"{name} in namespace {target.namespace}", status, notes, colour)
        for name, status, notes in views
    )


def _notes(cluster: Json, unserved: bool) -> list[str]:
    """What the status cannot say about itself."""
    if cluster["metadata"].get("deletionTimestamp"):
        held_by = ", ".join(cluster["metadata"].get("finalizers", []))
        return [f"It is being deleted, and waits for the finalizers: {held_by}."]
    if unserved and cluster["kind"] == labels.SERVICE_KIND:
        return [
            "No operator serves this namespace's RayServices, so nothing is rolled out and this "
            "status may be old. Check the operator's pod, or set operator.rayServices on it."
        ]
    if unserved:
        return [
            "No operator serves this namespace, so nothing scales and this status may be old. "
            "Check the operator's pod, or install one."
        ]
    if status_of(cluster).observed_generation < cluster["metadata"]["generation"]:
        return ["The operator has not yet acted on the latest change. If this lasts, read its log."]
    if service := service_of(cluster):
        return [f"It is one of the clusters of the RayService {service}."]
    return []
