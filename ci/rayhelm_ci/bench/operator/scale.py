"""The measures at scale: a real API server and operator, and stand-ins for the GCS and kubelet."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

from rayhelm.clients.kube import RAYCLUSTERS
from rayhelm_ci.bench.operator import usage
from rayhelm_ci.bench.operator.bare_loop import BareLoop
from rayhelm_ci.bench.operator.fleet import Fleet, stand_in_fleet
from rayhelm_ci.bench.operator.lab import Lab, in_turn
from rayhelm_ci.bench.operator.pod_log import watching
from rayhelm_ci.common import ScriptError

_BIG = "big"
_NEIGHBOURS = ["neighbour0", "neighbour1", "neighbour2"]
_LAUNCHES_PER_REPEAT = 4
_POLL_SECONDS = 0.15
# etcd stops all writes at 2 GiB, and keeps deleted pods for five to ten minutes.
_FULL_DATABASE_BYTES = 1.4e9


def workers(lab: Lab) -> None:
    """Up to many workers and back, beside a bare loop; and again while neighbours launch."""
    count = lab.sizes.workers
    with stand_in_fleet(lab) as fleet, lab.namespace() as other, watching(lab.kube, other) as log:
        fleet.add([_BIG, *_NEIGHBOURS], count)
        bare = BareLoop(lab.kube, other, log)

        def floor() -> None:
            lab.record("up", "floor", bare.create(count))
            lab.record("down", "floor", bare.delete())

        def ours() -> None:
            _up(fleet, count, "")
            lab.record("down", "rayhelm", fleet.scale(_BIG, 0))

        for repeat in lab.repeats():
            _fresh_start(fleet)
            for contender in in_turn([floor, ours], repeat):
                contender()
            _neighbours(fleet, count)


def _neighbours(fleet: Fleet, count: int) -> None:
    """Single launches on a quiet operator, and then during another cluster's large one."""

    def launch(who: str) -> None:
        for name in _NEIGHBOURS:
            fleet.lab.record("neighbour", who, _launch_one(fleet, name, _POLL_SECONDS))

    def settle() -> None:
        for name in (*_NEIGHBOURS, _BIG):
            fleet.scale(name, 0)
        # The operator holds back demand for a moment after work has landed.
        time.sleep(0.75 * fleet.lab.sizes.window_seconds)

    settle()
    launch("floor")
    settle()
    with ThreadPoolExecutor(1) as beside:
        large = beside.submit(fleet.scale, _BIG, count)
        fleet.log.wait_for(lambda: fleet.log.workers[_BIG], "the launch to begin")
        launch("rayhelm")
        large.result()
    fleet.await_ready(count + len(_NEIGHBOURS))
    _down_under_a_driver(fleet)
    settle()


def _down_under_a_driver(fleet: Fleet) -> None:
    """As in a notebook. Each node may own something then, so its raylet is asked."""
    fleet.heads[_BIG].driver_stays = True
    fleet.lab.record("down-with-driver", "rayhelm", fleet.scale(_BIG, 0))
    fleet.heads[_BIG].driver_stays = False


def many_workers(lab: Lab) -> None:
    """The same with ten times the workers, and a restart of the operator at the top."""
    count = lab.sizes.many_workers
    with stand_in_fleet(lab) as fleet:
        fleet.add([_BIG, *_NEIGHBOURS], count)
        for _ in lab.repeats():
            _fresh_start(fleet)
            _up(fleet, count, "many-")
            changes, began = fleet.log.changes, time.monotonic()
            fleet.kill_operator()
            fleet.start_operator()
            fleet.await_ready(count)
            lab.record("restart", "rayhelm", time.monotonic() - began)
            time.sleep(lab.sizes.window_seconds / 2)
            lab.record("restart-changes", "rayhelm", fleet.log.changes - changes)
            lab.record("many-down", "rayhelm", fleet.scale(_BIG, 0))
            lab.record("many-peak-memory", "rayhelm", usage.peak_mib(fleet.operator))


def _fresh_start(fleet: Fleet) -> None:
    """A new process, since an old one would fill memory that it had freed."""
    sizes = fleet.lab.api_metric("apiserver_storage_size_bytes")
    if any(size.value > _FULL_DATABASE_BYTES for size in sizes):
        raise ScriptError("etcd is nearly full. Run `ci/cluster down`, and then the rest.")
    fleet.kill_operator()
    fleet.heads[_BIG].forget_dead()
    fleet.start_operator()
    fleet.await_ready()


def _up(fleet: Fleet, count: int, prefix: str) -> None:
    lab = fleet.lab
    before = usage.resident_mib(fleet.operator)
    cpu_before = usage.cpu_seconds(fleet.operator)
    lab.record(f"{prefix}up", "rayhelm", fleet.scale(_BIG, count))
    lab.record(f"{prefix}up-cpu", "rayhelm", usage.cpu_seconds(fleet.operator) - cpu_before)
    fleet.await_ready(count)
    lab.record(f"{prefix}added-memory", "rayhelm", usage.resident_mib(fleet.operator) - before)
    resource = lab.kube.get(RAYCLUSTERS, fleet.namespace, _BIG) or {}
    lab.record(f"{prefix}status-size", "rayhelm", len(json.dumps(resource["status"])))


def _launch_one(fleet: Fleet, cluster: str, within_seconds: float) -> float:
    """Demand comes at a random moment, since its wait depends on when the next poll is."""
    time.sleep(random.uniform(0, within_seconds))
    return fleet.scale(cluster, 1)


def clusters(lab: Lab) -> None:
    """Many idle clusters in one namespace, and then new demand in some of them."""
    _idle_fleet(lab, lab.sizes.clusters, "clusters")


def many_clusters(lab: Lab) -> None:
    """The same with ten times the clusters."""
    _idle_fleet(lab, lab.sizes.many_clusters, "many-clusters")


def _idle_fleet(lab: Lab, count: int, figure: str) -> None:
    names = [f"idle{number}" for number in range(count)]
    window = lab.sizes.window_seconds
    with stand_in_fleet(lab) as fleet:
        fleet.add(names, most_workers=1)
        fleet.await_ready()
        time.sleep(window / 2)
        for _ in lab.repeats():
            lab.record(f"{figure}-cpu", "rayhelm", *usage.cpu_percents([fleet.operator], window))
            lab.record(f"{figure}-memory", "rayhelm", usage.resident_mib(fleet.operator))
        chosen = random.sample(names, min(count, _LAUNCHES_PER_REPEAT * lab.sizes.repeats))
        with ThreadPoolExecutor(len(chosen)) as pool:
            for seconds in pool.map(lambda name: _launch_one(fleet, name, window), chosen):
                lab.record(f"{figure}-demand", "rayhelm", seconds)
