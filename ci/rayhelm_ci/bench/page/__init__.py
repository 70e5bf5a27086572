"""Measures the page in Chromium: its speed on a large fleet, its calls, and a long log."""

import argparse
import os

from rayhelm_ci import tools
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.page import fleet, long_log
from rayhelm_ci.common import ScriptError
from rayhelm_ci.page.browser import chromium


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, default = parser.add_argument, "default: %(default)s"
    add("--only", choices=["fleet", "log"], help="only this part")
    add("--clusters", type=int, default=500, metavar="N", help=f"each with 10 runs; {default}")
    add("--megabytes", type=int, default=100, metavar="N", help=f"of the log; {default}")
    add("--repeats", type=int, default=5, metavar="N", help=default)


def run(args: argparse.Namespace) -> int:
    if min(args.megabytes, args.repeats) < 1 or args.clusters < 3:
        raise ScriptError("Give at least 3 clusters, 1 megabyte and 1 repeat.")
    if not is_inside():
        tools.ensure("chromium")
        return run_inside([] if args.only == "fleet" else ["ray"])
    with chromium() as browser:
        if args.only != "log":
            fleet.measure(browser, args.clusters, args.repeats)
        if args.only != "fleet":
            long_log.measure(browser, args.megabytes)
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return 0
