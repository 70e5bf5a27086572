"""Powers nodes off under rayhelm and, if given, KubeRay. Both are on the same nodes at once."""

import argparse
import math
import statistics
from collections.abc import Iterator

from rayhelm_ci.bench import side_by_side
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.nodes.cases import CASES
from rayhelm_ci.bench.operator import figures, peer
from rayhelm_ci.bench.operator.lab import WAIT_SECONDS
from rayhelm_ci.common import step
from rayhelm_ci.nodes import all_nodes, only_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    side_by_side.add_arguments(parser, CASES)


def run(args: argparse.Namespace) -> int:
    peer.source_of(args)
    if not is_inside():
        # The fourth only sends requests.
        return run_inside(["ray", "redis"], nodes=4)
    with side_by_side.lab_for("nodes", args) as lab:
        for name in (name for _ in lab.repeats() for name in args.only):
            lab.await_removals()
            step(name)
            try:
                CASES[name](lab, name)
            finally:
                only_on(*all_nodes())
    print(*report(figures.load(lab.samples)), sep="\n")
    return 0


def report(samples: figures.Samples) -> Iterator[str]:
    yield "Medians. Times are in seconds from the power-off."
    for (figure, who), values in sorted(samples.items()):
        median = statistics.median(values)
        shown = f"over {WAIT_SECONDS}" if math.isinf(median) else f"{median:.0f}"
        yield f"{figure:36} {who:17} {shown:>9}  {len(values)} run(s)"
