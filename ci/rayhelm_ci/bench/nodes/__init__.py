"""Powers nodes off under rayhelm and, if given, KubeRay. Both are on the same nodes at once."""

import argparse
import contextlib
import math
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from rayhelm.clients.kube import Kube
from rayhelm_ci import common, image
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.nodes.cases import CASES
from rayhelm_ci.bench.operator import figures, peer
from rayhelm_ci.bench.operator.contenders import CHART
from rayhelm_ci.bench.operator.lab import WAIT_SECONDS, Lab, Sizes
from rayhelm_ci.common import TOOLS, step
from rayhelm_ci.nodes import all_nodes, only_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    peer.add_arguments(parser)
    add("--repeats", type=int, default=1, metavar="N", help="default: %(default)s")
    add("--only", nargs="+", choices=list(CASES), default=list(CASES), help="only these cases")
    add("--samples", type=Path, metavar="FILE", help="add to this file (default: a new one)")


def run(args: argparse.Namespace) -> int:
    source = peer.source_of(args)
    if not is_inside():
        # The fourth only sends requests.
        return run_inside(["operator", "ray", "redis"], nodes=4)
    samples = args.samples or TOOLS / "bench" / time.strftime("nodes-%Y%m%d-%H%M%S.jsonl")
    samples.parent.mkdir(parents=True, exist_ok=True)
    samples.touch()
    step(f"Saving samples in {samples}")
    images = image.ensure("operator"), image.ensure("ray")
    lab = Lab(Kube.connect(), Sizes(repeats=args.repeats), samples, *images, source, math.inf)
    common.run("kubectl", "apply", "--server-side", "--force-conflicts", "-f", CHART / "crds")
    common.run("kubectl", "wait", "--for=condition=Established", "-f", CHART / "crds")
    with contextlib.ExitStack() as stack:
        stack.callback(only_on, *all_nodes())
        if source:
            stack.enter_context(peer.crds_of(source))
        for name in (name for _ in lab.repeats() for name in args.only):
            step(name)
            CASES[name](lab, name)
            lab.await_removals()
    print(*report(figures.load(samples)), sep="\n")
    return 0


def report(samples: figures.Samples) -> Iterator[str]:
    yield "Medians. Times are in seconds from the power-off."
    for (figure, who), values in sorted(samples.items()):
        median = statistics.median(values)
        shown = f"over {WAIT_SECONDS}" if math.isinf(median) else f"{median:.0f}"
        yield f"{figure:36} {who:17} {shown:>9}  {len(values)} run(s)"
