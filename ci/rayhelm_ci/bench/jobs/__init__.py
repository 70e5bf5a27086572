"""Measures a job from its apply to its end, beside KubeRay's RayJob if that is given."""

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
from rayhelm_ci.bench.jobs import calls, history
from rayhelm_ci.bench.jobs.kuberay import MODES, KubeRay
from rayhelm_ci.bench.jobs.ours import Rayhelm
from rayhelm_ci.bench.jobs.runner import KEPT, SCALED, Runner
from rayhelm_ci.bench.operator import figures, peer
from rayhelm_ci.bench.operator.contenders import CHART
from rayhelm_ci.bench.operator.lab import Lab, Sizes, in_turn
from rayhelm_ci.common import TOOLS, ScriptError, step

OWN_CLUSTER, FROM_ZERO, WORKER_UP = "own-cluster", "from-zero", "worker-up"
# Without pods. The second is last, since Kubernetes takes long to remove its records.
_ON_STAND_INS = {"calls": calls, "history": history}
BURST = 50
# KubeRay sends Ray all jobs at once, so its head must hold them all.
_ROOMY_HEAD = {"requests": {"cpu": "50m", "memory": "1Gi"}, "limits": {"memory": "12Gi"}}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    peer.add_arguments(parser)
    add("--peer-modes", nargs="+", choices=MODES, default=MODES, help="default: all")
    add("--repeats", type=int, default=Sizes.repeats, metavar="N", help="default: %(default)s")
    add("--only", choices=[*_CASES, *_ON_STAND_INS], help="only these cases")
    add("--samples", type=Path, metavar="FILE", help="add to this file (default: a new one)")


def run(args: argparse.Namespace) -> int:
    if args.repeats < 1:
        raise ScriptError("--repeats must be at least 1.")
    source = peer.source_of(args)
    if not is_inside():
        return run_inside(["ray"])
    samples = args.samples or TOOLS / "bench" / time.strftime("jobs-%Y%m%d-%H%M%S.jsonl")
    samples.parent.mkdir(parents=True, exist_ok=True)
    step(f"Saving samples in {samples}")
    sizes = Sizes(repeats=args.repeats)
    _measure(Lab(Kube.connect(), sizes, samples, image.ensure("ray"), source, math.inf), args)
    print(*report(figures.load(samples)), sep="\n")
    return 0


def report(samples: figures.Samples) -> Iterator[str]:
    """Each of our ways is held against the peer's best, whichever that is."""
    medians = {key: statistics.median(values) for key, values in samples.items()}
    yield "Seconds from apply to result, unless named: median (lowest to highest, samples)"
    for (figure, who), values in sorted(samples.items()):
        median = medians[figure, who]
        spread = f"{min(values):.2f} to {max(values):.2f}, {len(values)}"
        line = f"{figure:20} {who:30} {median:6.2f} ({spread})"
        theirs = [n for (f, way), n in medians.items() if f == figure and figures.PEER in way]
        if theirs and figures.OURS in who:
            ratio = median / min(theirs)
            line += f"  {'ahead' if ratio < 1 else 'BEHIND'}: {ratio:.2f} of KubeRay's best"
        yield line


def _measure(lab: Lab, args: argparse.Namespace) -> None:
    common.run("kubectl", "apply", "--server-side", "--force-conflicts", "-f", CHART / "crds")
    common.run("kubectl", "wait", "--for=condition=Established", "-f", CHART / "crds")
    if args.only not in _ON_STAND_INS:
        _race(lab, args)
    for name, case in _ON_STAND_INS.items():
        if args.only in (None, name):
            step(str(case.__doc__))
            case.measure(lab)


def _race(lab: Lab, args: argparse.Namespace) -> None:
    runners: list[Runner] = [Rayhelm(lab)]
    with contextlib.ExitStack() as stack:
        if lab.peer:
            stack.enter_context(peer.crds_of(lab.peer))
            runners.append(KubeRay(lab, lab.peer, args.peer_modes))
        for runner in runners:
            stack.enter_context(runner).install()
        for name, measure in _CASES.items():
            if args.only in (None, name):
                step(str(measure.__doc__))
                measure(lab, runners)


@contextlib.contextmanager
def _timed(lab: Lab, figure: str, way: str) -> Iterator[None]:
    began = time.monotonic()
    yield
    lab.record(figure, way, time.monotonic() - began)


def _own_clusters(lab: Lab, runners: list[Runner]) -> None:
    """A job that brings a head and one worker."""
    ways = [(runner, way) for runner in runners for way in runner.ways]
    for repeat in lab.repeats():
        for runner, way in in_turn(ways, repeat):
            with _timed(lab, OWN_CLUSTER, way):
                runner.run_with_cluster(way)
            runner.remove_cluster()


def _running_clusters(lab: Lab, runners: list[Runner]) -> None:
    """A job on a running cluster, for a worker that is up and for one that must start."""
    runners = [runner for runner in runners if runner.ways_to_a_running_cluster]
    for runner in runners:
        runner.start_cluster()
        # Not timed: the first job of a cluster loads what all later ones find loaded.
        runner.run(runner.ways_to_a_running_cluster[0], KEPT)
    ways = [(runner, way) for runner in runners for way in runner.ways_to_a_running_cluster]
    for repeat in lab.repeats():
        for figure, pool in ((WORKER_UP, KEPT), (FROM_ZERO, SCALED)):
            for runner, way in in_turn(ways, repeat):
                with _timed(lab, figure, way):
                    runner.run(way, pool)
                runner.await_rest()
        if isinstance(ours := runners[0], Rayhelm):
            lab.record("stop", ours.name, ours.seconds_to_stop())
    for runner in runners:
        runner.remove_cluster()


def _bursts(lab: Lab, runners: list[Runner]) -> None:
    """Many short jobs at once on one running cluster."""
    ways = [(runner, way) for runner in runners for way in runner.ways_to_a_burst]
    for repeat in lab.repeats():
        for runner, way in in_turn(ways, repeat):
            runner.head_size = _ROOMY_HEAD
            runner.start_cluster()
            runner.run(way, KEPT)
            with _timed(lab, f"{BURST}-at-once", way):
                runner.run_burst(way, BURST)
            runner.remove_cluster()


_CASES = {"own": _own_clusters, "running": _running_clusters, "burst": _bursts}
