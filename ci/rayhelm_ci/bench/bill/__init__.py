"""Replays fixed workloads, and bills rayhelm and KubeRay for their pods."""

import argparse
import contextlib
import math
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from rayhelm.clients.kube import Kube
from rayhelm.errors import RayhelmError
from rayhelm_ci import common, image
from rayhelm_ci.bench.bill import spare
from rayhelm_ci.bench.bill.host import Host
from rayhelm_ci.bench.bill.kuberay import KubeRay
from rayhelm_ci.bench.bill.ours import SLEEP, Rayhelm
from rayhelm_ci.bench.bill.report import BILL, FAILED, OVERRUN, SECOND_CELL, SLEEPER, TIME, report
from rayhelm_ci.bench.bill.workloads import BATCHES, NOTEBOOK, WORKLOADS
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.operator import figures, peer
from rayhelm_ci.bench.operator.contenders import CHART
from rayhelm_ci.bench.operator.lab import Lab, Sizes, in_turn, wait_until
from rayhelm_ci.common import TOOLS, ScriptError, step

_CONTENDERS = ("rayhelm", "kuberay", "sleep")
_SPARE = "spare"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, measures = parser.add_argument, [*WORKLOADS, _SPARE, SECOND_CELL]
    peer.add_arguments(parser)
    add("--contenders", nargs="+", choices=_CONTENDERS, help="default: all that can be run")
    add("--defaults", action="store_true", help="both sides' own timeouts, and KubeRay untuned")
    add("--only", nargs="+", choices=measures, default=measures, help="only these measures")
    add("--repeats", type=int, default=1, metavar="N", help="default: %(default)s")
    add("--samples", type=Path, metavar="FILE", help="add to this file (default: a new one)")
    add("--peer-samples", type=Path, metavar="FILE", help="take KubeRay's from this earlier run")
    add("--report-only", action="store_true", help="measure nothing, and report on --samples")


def run(args: argparse.Namespace) -> int:
    _check(args)
    args.peer_defaults |= args.defaults
    path = args.samples or TOOLS / "bench" / time.strftime("bill-%Y%m%d-%H%M%S.jsonl")
    failures: list[str] = []
    if not args.report_only:
        if not is_inside():
            return run_inside(["ray"])
        _measure(args, path, failures)
    earlier = figures.load(args.peer_samples) if args.peer_samples else {}
    theirs = {key: values for key, values in earlier.items() if key[1] == figures.PEER}
    print(*report(theirs | figures.load(path), args.defaults), sep="\n")
    return int(bool(failures))


def _check(args: argparse.Namespace) -> None:
    if args.repeats < 1:
        raise ScriptError("--repeats must be at least 1.")
    if not peer.source_of(args) and "kuberay" in (args.contenders or ()):
        raise ScriptError("The contender kuberay needs --peer-image and --peer-charts.")
    if args.peer_defaults and not args.defaults:
        raise ScriptError("--peer-defaults needs --defaults here, so that both sides have theirs.")
    if args.peer_samples and not args.peer_samples.is_file():
        raise ScriptError(f"--peer-samples: there is no file {args.peer_samples}.")
    if args.report_only and not (args.samples and args.samples.is_file()):
        raise ScriptError("--report-only needs --samples, with the file of an earlier run.")


def _measure(args: argparse.Namespace, path: Path, failures: list[str]) -> None:
    """One contender at a time: a pod's start takes seconds of CPU, and would delay another's."""
    chosen = args.contenders or _CONTENDERS[: 2 if args.defaults else None]
    known = [*BATCHES, SECOND_CELL] if args.defaults else [*WORKLOADS]
    names = [name for name in known if name in args.only]
    source = peer.source_of(args) if names and "kuberay" in chosen else None
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    step(f"Saving samples in {path}")
    lab = Lab(Kube.connect(), Sizes(args.repeats), path, image.ensure("ray"), source, math.inf)
    for verb in ("apply --server-side --force-conflicts", "wait --for=condition=Established"):
        common.run("kubectl", *verb.split(), "--filename", CHART / "crds")
    with peer.crds_of(source) if source else contextlib.nullcontext():
        for repeat in lab.repeats():
            for host in in_turn(_hosts(lab, chosen) if names else [], repeat):
                host.has_defaults = args.defaults
                with _surviving(lab, "start", host.name, failures), host:
                    host.start_meter()
                    host.start()
                    for name in names:
                        with _surviving(lab, name, host.name, failures):
                            _second_cell(host) if name == SECOND_CELL else _replay(host, name)
            if _SPARE in args.only and "rayhelm" in chosen and not args.defaults:
                with _surviving(lab, _SPARE, figures.OURS, failures):
                    spare.measure(lab)


def _hosts(lab: Lab, chosen: Sequence[str]) -> list[Host]:
    hosts: dict[str, Host] = {
        "rayhelm": Rayhelm(lab, figures.OURS, {}),
        "sleep": Rayhelm(lab, SLEEPER, SLEEP),
    }
    if lab.peer:
        hosts["kuberay"] = KubeRay(lab, lab.peer)
    return [hosts[name] for name in dict.fromkeys(chosen) if name in hosts]


@contextlib.contextmanager
def _surviving(lab: Lab, name: str, who: str, failures: list[str]) -> Iterator[None]:
    """A failure is saved for the report, and does not cost the rest of a long run."""
    step(f"{who}: {name}")
    try:
        yield
    except (ScriptError, RayhelmError) as error:
        print(f"error: {who}: {name}: {error}", file=sys.stderr)
        lab.record(f"{name} {FAILED}", who, 1)
        failures.append(name)


def _second_cell(host: Host) -> None:
    host.go_to_zero()
    cell = host.play([NOTEBOOK])["requests"][-1]
    host.lab.record(SECOND_CELL, host.name, cell["finished"] - cell["submitted"])


def _replay(host: Host, name: str) -> None:
    workload = WORKLOADS[name]
    host.go_to_zero()
    played = host.play(workload.sessions)
    horizon = played["began"] + workload.horizon
    time.sleep(max(0, horizon - time.time()))
    wait_until(lambda: host.meter.last_worker_end() < math.inf, f"{host.name}'s workers to go")
    cents = host.meter.cents(played["began"], horizon)
    waits = [each["finished"] - each["due"] for each in played["requests"]]
    print("    cents:", *(f"{kind} {amount:.3g}" for kind, amount in cents.items()), sep="  ")
    print("    seconds for each request:", *(f"{wait:.1f}" for wait in waits))
    overrun = max(0, host.meter.last_worker_end() - horizon)
    for figure, value in {BILL: sum(cents.values()), TIME: sum(waits), OVERRUN: overrun}.items():
        host.lab.record(f"{name} {figure}", host.name, value)
