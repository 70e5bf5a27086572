"""Runs the e2e and nodes layers whole, with the tests that are too long for CI."""

import argparse
import subprocess

from rayhelm_ci.common import ROOT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="choose tests, as in pytest")


def run(args: argparse.Namespace) -> int:
    command = [str(ROOT / "ci" / "test"), "e2e", "nodes", "--", "--long", "-k", args.k]
    return subprocess.run(command).returncode
