"""Counts failed requests through upgrades and faults, beside KubeRay's RayService if given."""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Iterator

from rayhelm_ci.bench import side_by_side
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.operator import figures, peer
from rayhelm_ci.bench.operator.lab import in_turn
from rayhelm_ci.bench.serve.cases import CASES
from rayhelm_ci.bench.serve.kuberay import KubeRay
from rayhelm_ci.bench.serve.ours import Rayhelm
from rayhelm_ci.bench.serve.server import Server
from rayhelm_ci.common import step


def add_arguments(parser: argparse.ArgumentParser) -> None:
    side_by_side.add_arguments(parser, CASES)
    parser.add_argument("--peer-only", action="store_true", help="leave rayhelm out")


def run(args: argparse.Namespace) -> int:
    source = peer.source_of(args)
    if not is_inside():
        return run_inside(["ray", "ray-next", "redis"])
    with side_by_side.lab_for("serve", args) as lab:
        for repeat in lab.repeats():
            servers: list[Server] = [] if args.peer_only else [Rayhelm(lab)]
            for server in in_turn(servers + ([KubeRay(lab, source)] if source else []), repeat):
                with server:
                    _measure(server, args.only)
    print(*report(figures.load(lab.samples)), sep="\n")
    return 0


def report(samples: figures.Samples) -> Iterator[str]:
    yield "Failed of all requests (on kept connections); medians of duration and slowest; peak pods"
    for name in CASES:
        for who in sorted(who for figure, who in samples if figure == f"{name} sent"):
            of = {
                f.split()[1]: v for (f, w), v in samples.items() if (f.split()[0], w) == (name, who)
            }
            failed = f"{sum(of['failed']):.0f} of {sum(of['sent']):.0f} ({sum(of['kept']):.0f})"
            times = " ".join(f"{statistics.median(of[key]):6.1f} s" for key in ("took", "slowest"))
            runs = len(of["sent"])
            yield f"{name:16} {who:17} {failed:18} {times} {max(of['pods']):3.0f}  {runs} run(s)"


def _measure(server: Server, names: list[str]) -> None:
    server.start()
    for name in names:
        step(f"{server.name}: {name}")
        case = CASES[name]
        if server.wish.replicas != case.replicas:
            server.change(replicas=case.replicas)
            server.await_rest()
        began, server.most_pods = time.time(), case.replicas + 1
        case.play(server)
        ended = time.time()
        requests = server.requests_between(began, ended)
        failed = [each for each in requests if each.error]
        for error, count in Counter(each.error[:100] for each in failed).most_common(3):
            print(f"    {count} x {error}")
        found = {
            "sent": len(requests),
            "failed": len(failed),
            "kept": sum(each.is_kept for each in failed),
            "took": ended - began,
            "slowest": max(each.seconds for each in requests),
            "pods": server.most_pods,
        }
        for figure, value in found.items():
            server.lab.record(f"{name} {figure}", server.name, value)
