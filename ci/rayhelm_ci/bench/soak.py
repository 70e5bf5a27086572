"""Starts tests/soak in the local cluster. It lives there to share the tests' helpers."""

import argparse
import os
import signal
import subprocess
import sys

from rayhelm_ci import cluster, image
from rayhelm_ci.common import ROOT, ScriptError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--minutes", type=float, default=20, help="20 by default")
    parser.add_argument("--seed", type=int, default=1, help="picks the faults; 1 by default")
    parser.add_argument("--nodes", action="store_true", help="strike whole nodes instead of pods")


def run(args: argparse.Namespace) -> int:
    if not 0 < args.minutes <= 24 * 60:
        raise ScriptError("--minutes must be above 0, and at most a day.")
    with cluster.borrowed(nodes=4 if args.nodes else 1):
        for name in ("operator", "ray"):
            image.ensure(name)
        soak = [sys.executable, "-u", "-m", "soak", str(args.minutes), str(args.seed)]
        soak += ["--nodes"] if args.nodes else []
        command = cluster.inside(["env", f"PYTHONPATH={ROOT / 'tests'}", *soak])
        # In a group of its own it gets one interrupt, and time to remove its namespace.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
        try:
            return process.wait()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
            raise
