"""A task on a spare worker, and the same task from zero."""

import time

from rayhelm.clients.kube import PODS, Json
from rayhelm_ci.bench.bill import menu
from rayhelm_ci.bench.bill.ours import Rayhelm, pod_type
from rayhelm_ci.bench.bill.report import FROM_ZERO, ON_SPARE
from rayhelm_ci.bench.bill.workloads import PLAIN, Request, Session, Unit
from rayhelm_ci.bench.operator.contenders import CLUSTER
from rayhelm_ci.bench.operator.figures import OURS
from rayhelm_ci.bench.operator.lab import Lab, wait_until
from rayhelm_ci.common import ScriptError

_SAMPLES = 3
_PATIENCE_SECONDS = 45
# Two like types, each with a Ray resource of its name. From zero goes first, since a spare that
# is taken starts its successor, which would slow the other's start.
_SPARES = {FROM_ZERO: 0, ON_SPARE: 1}


def measure(lab: Lab) -> None:
    sessions = [Session(0, [Request(0, [Unit(PLAIN | {name: 1}, 0)])]) for name in _SPARES]
    with Rayhelm(lab, OURS, {"podTypes": {name: _type(name) for name in _SPARES}}) as host:
        host.start()
        for _ in range(_SAMPLES):
            _await_spare(host)
            for name, times in zip(_SPARES, host.play(sessions)["requests"], strict=True):
                lab.record(name, OURS, times["finished"] - times["submitted"])
            _remove_workers(host)


def _remove_workers(host: Rayhelm) -> None:
    """A worker that has run a task would be quicker with the next."""
    # With time to drain, or Ray would send the next task to a node that is gone.
    used = set(host.log.workers[CLUSTER])
    for pod in used:
        host.lab.kube.delete(PODS, host.namespace, pod, grace_seconds=_PATIENCE_SECONDS)
    host.log.wait_for(lambda: used.isdisjoint(host.log.pods), "the used workers to go")


def _type(name: str) -> Json:
    small = pod_type(menu.WORKERS["small"])
    small["rayResources"][name] = 1
    return small | {"spareWorkers": _SPARES[name]}


def _await_spare(host: Rayhelm) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def is_there() -> bool:
        if time.monotonic() > deadline:
            raise ScriptError(f"No spare worker came in {_PATIENCE_SECONDS} s.")
        return [pod.is_ready for pod in list(host.log.workers[CLUSTER].values())] == [True]

    wait_until(is_there, "a spare worker")
