"""The arguments and the set-up of a benchmark that plays cases on rayhelm and on the peer."""

import argparse
import contextlib
import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from rayhelm.clients.kube import Kube
from rayhelm_ci import common, image
from rayhelm_ci.bench.operator import peer
from rayhelm_ci.bench.operator.contenders import CHART
from rayhelm_ci.bench.operator.lab import Lab, Sizes
from rayhelm_ci.common import TOOLS, step


def add_arguments(parser: argparse.ArgumentParser, cases: Iterable[str]) -> None:
    add, names = parser.add_argument, list(cases)
    peer.add_arguments(parser)
    add("--repeats", type=int, default=1, metavar="N", help="default: %(default)s")
    add("--only", nargs="+", choices=names, default=names, help="only these cases")
    add("--samples", type=Path, metavar="FILE", help="add to this file (default: a new one)")


@contextlib.contextmanager
def lab_for(benchmark: str, args: argparse.Namespace) -> Iterator[Lab]:
    """With both sides' CRDs installed."""
    samples = args.samples or TOOLS / "bench" / time.strftime(f"{benchmark}-%Y%m%d-%H%M%S.jsonl")
    samples.parent.mkdir(parents=True, exist_ok=True)
    samples.touch()
    step(f"Saving samples in {samples}")
    source, sizes, ray = peer.source_of(args), Sizes(repeats=args.repeats), image.ensure("ray")
    common.run("kubectl", "apply", "--server-side", "--force-conflicts", "-f", CHART / "crds")
    common.run("kubectl", "wait", "--for=condition=Established", "-f", CHART / "crds")
    with peer.crds_of(source) if source else contextlib.nullcontext():
        yield Lab(Kube.connect(), sizes, samples, ray, source, math.inf)
