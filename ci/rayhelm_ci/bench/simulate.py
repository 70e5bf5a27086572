"""Plays the seeds of tests/simulation, which lives there to share the tests' stand-ins."""

import argparse
import os
import subprocess
import sys

from rayhelm_ci.common import ROOT, ScriptError

_MODES = {
    "services": "play the seeds of a RayService instead",
    "runs": "play the seeds of RayRuns instead",
    "machines": "play the seeds of nodes that die and are drained instead",
    "replicas": "play the seeds of replicas that share namespaces instead",
    "tls": "play the seeds of clusters with TLS instead",
    "regressions": "put old mistakes back, one at a time, and say which of CI's seeds finds each",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=int, default=10_000, help="how many; 10000 by default")
    parser.add_argument("--first", type=int, default=0, help="the first seed; 0 by default")
    parser.add_argument(
        "--processes", type=int, default=os.cpu_count(), help="one for each core by default"
    )
    modes = parser.add_mutually_exclusive_group()
    for mode, text in _MODES.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=text)


def run(args: argparse.Namespace) -> int:
    if args.seeds < 1 or args.processes < 1:
        raise ScriptError("--seeds and --processes must be at least 1.")
    command = [
        sys.executable,
        "-m",
        "simulation",
        *map(str, (args.first, args.seeds, args.processes)),
    ]
    command += [args.mode] if args.mode else []
    return subprocess.run(command, cwd=ROOT / "tests").returncode
