"""Runs one benchmark, and imports only that one."""

import argparse
import importlib
import sys

from rayhelm_ci.common import script

# Each is a module of this package, with `add_arguments(parser)` and `run(args) -> int`.
BENCHMARKS = {
    "bill": "Price x pod time for five fixed workloads, beside KubeRay.",
    "e2e": "All end-to-end tests, with those that are too long for CI.",
    "jobs": "A job from its apply to its end, beside KubeRay's RayJob.",
    "nodes": "Recovery after a node is powered off, beside KubeRay.",
    "operator": "The operator beside a floor and KubeRay, on real Ray and at scale.",
    "packages": "A task that needs packages, on a new worker, beside KubeRay's runtime_env.",
    "page": "The page with 500 stand-in clusters and 5,000 runs, and a real log of 100 MB.",
    "placement": "Mixes of actors on real Ray, launched at once and in stages.",
    "planner": "The planner beside the installed Ray's scheduler. Needs no cluster.",
    "serve": "Failed requests through upgrades and faults, beside KubeRay's RayService.",
    "simulate": "The real operator under seeded faults, against stand-ins. Needs no cluster.",
    "soak": "Checked work under random kills and upgrades, for 20 minutes.",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/bench", description="Runs one benchmark.")
    commands = parser.add_subparsers(metavar="BENCHMARK", required=True)
    for name, summary in BENCHMARKS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in sys.argv[1:2]:
            module = importlib.import_module(f"rayhelm_ci.bench.{name}")
            module.add_arguments(command)
    args = parser.parse_args()
    return int(module.run(args))


if __name__ == "__main__":
    script(main)
