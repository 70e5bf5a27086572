"""Measures the operator beside a floor and, if one is given, beside KubeRay."""

import argparse
import contextlib
import dataclasses
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rayhelm.clients.kube import Kube
from rayhelm.errors import RayhelmError
from rayhelm_ci import common, image
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.operator import figures, peer, platform, real, scale, validate, volume
from rayhelm_ci.bench.operator.contenders import CHART
from rayhelm_ci.bench.operator.lab import TINY, Lab, Sizes
from rayhelm_ci.common import TOOLS, ScriptError, step

Measure = Callable[[Lab], None]
ON_REAL_RAY: dict[str, Measure] = {
    "latency": real.latency,
    "volume": volume.volume,
    "footprint": real.footprint,
    "throughput": real.throughput,
    "reports": real.reports,
    "tls": real.tls,
}
MEASURES: dict[str, Measure] = {
    **ON_REAL_RAY,
    "validate": validate.validate,
    "workers": scale.workers,
    "clusters": scale.clusters,
    "many-clusters": scale.many_clusters,
    "many-workers": scale.many_workers,
    # Last, since Kubernetes takes long to remove their namespaces.
    "namespaces": platform.namespaces,
    "sleepers": platform.sleepers,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help=f"of {', '.join(MEASURES)} (default: all)")
    peer.add_arguments(parser)
    add("--repeats", type=int, metavar="N", help=f"default: {Sizes.repeats}")
    add("--minutes", type=float, default=60, help="begin no repeat after this long (default: 60)")
    add("--tiny", action="store_true", help="one repeat at sizes that only show that it works")
    add("--samples", type=Path, metavar="FILE", help="add to this file (default: a new one)")
    add("--report-only", action="store_true", help="measure nothing, and report on --samples")
    add("--plot", type=Path, metavar="FILE", help="draw the figures, as PNG or SVG")


def run(args: argparse.Namespace) -> int:
    _check(args)
    sizes = TINY if args.tiny else Sizes()
    sizes = dataclasses.replace(sizes, repeats=args.repeats or sizes.repeats)
    path = args.samples or TOOLS / "bench" / time.strftime("%Y%m%d-%H%M%S.jsonl")
    failed = False
    if not args.report_only:
        if not is_inside():
            return run_inside(("ray",) if _needs_ray(args) else ())
        failed = not _measure(args, sizes, path)
    samples = figures.load(path)
    print(*figures.report(samples, sizes.many_workers / sizes.workers), sep="\n")
    if args.plot:
        # Imported here because it takes a second.
        from rayhelm_ci.bench.operator.plot import draw

        draw(samples, sizes, args.plot)
    return int(failed)


def _check(args: argparse.Namespace) -> None:
    if unknown := set(args.measures) - set(MEASURES):
        raise ScriptError(f"No measure {min(unknown)}. Choose from {', '.join(MEASURES)}.")
    if args.repeats is not None and args.repeats < 1:
        raise ScriptError("--repeats must be at least 1.")
    peer.source_of(args)
    if args.report_only and not (args.samples and args.samples.is_file()):
        raise ScriptError("--report-only needs --samples, with the file of an earlier run.")


def _needs_ray(args: argparse.Namespace) -> bool:
    return any(name in ON_REAL_RAY for name in args.measures or MEASURES)


def _measure(args: argparse.Namespace, sizes: Sizes, path: Path) -> bool:
    """Says whether every measure ran to its end. One that fails does not stop the next."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    step(f"Saving samples in {path}")
    crds = ("--filename", CHART / "crds")
    if "RAYHELM_KEEP_CRDS" not in os.environ:
        common.run("kubectl", "apply", "--server-side", "--force-conflicts", *crds)
    common.run("kubectl", "wait", "--for=condition=Established", *crds)
    needs_ray = _needs_ray(args)
    lab = Lab(
        Kube.connect(),
        sizes,
        path,
        ray_image=image.ensure("ray") if needs_ray else "",
        peer=peer.source_of(args),
        deadline=time.monotonic() + 60 * args.minutes,
    )
    all_ran = True
    with peer.crds_of(lab.peer) if lab.peer and needs_ray else contextlib.nullcontext():
        for name in args.measures or MEASURES:
            if time.monotonic() > lab.deadline:
                step(f"Out of time before {name}")
                continue
            step(f"{name}: {MEASURES[name].__doc__}")
            try:
                if not args.tiny:
                    lab.await_removals()
                MEASURES[name](lab)
            except (ScriptError, RayhelmError) as error:
                print(f"error: {name}: {error}", file=sys.stderr)
                all_ran = False
    return all_ran
