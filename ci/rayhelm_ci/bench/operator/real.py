"""The measures on real pods and real Ray."""

import contextlib
import time

import psutil

from rayhelm_ci.bench.operator import usage
from rayhelm_ci.bench.operator.contenders import CLUSTER, Contender, Floor, Ours, OursWithTls
from rayhelm_ci.bench.operator.driver import Driver
from rayhelm_ci.bench.operator.lab import OUR_KINDS, Lab, in_turn, wait_until
from rayhelm_ci.bench.operator.peer import Peer
from rayhelm_ci.common import ScriptError

_PERIOD = "RAY_gcs_pull_resource_loads_period_milliseconds"
_RAYS_PERIOD = {"env": {_PERIOD: "1000"}}


def latency(lab: Lab) -> None:
    """Install, submit from zero and a killed head, in one life of each cluster."""
    with Floor(lab) as floor:
        floor.install()
        drivers: dict[Contender, Driver] = {floor: floor.connect()}
        _first_result(floor, drivers[floor])
        floor.go_to_zero()
        for repeat in lab.repeats():
            with contextlib.ExitStack() as stack:
                peers = [stack.enter_context(Peer(lab))] if lab.peer else []
                ours = stack.enter_context(Ours(lab))
                # The peer's slow way back to zero passes while the others are measured.
                for each in (*peers, ours):
                    began = time.time()
                    each.install()
                    drivers[each] = each.connect()
                    finished = _first_result(each, drivers[each])["finished"]
                    lab.record("install", each.name, finished - began)
                ours.go_to_zero()
                pair: list[Contender] = in_turn([ours, floor], repeat)
                for each in (*peers, *pair):
                    _submit_from_zero(each, drivers[each])
                    if each in pair:
                        each.go_to_zero()
                for each in (*pair, *peers):
                    drivers[each] = _recover(each)
                    if each is floor:
                        floor.go_to_zero()
                    else:
                        each.close()


def tls(lab: Lab) -> None:
    """Submit from zero and a killed head, with and without TLS in turn."""
    with Ours(lab) as plain, OursWithTls(lab) as encrypted:
        drivers: dict[Contender, Driver] = {}
        for each in (plain, encrypted):
            each.install()
            drivers[each] = each.connect()
            _first_result(each, drivers[each])
        for repeat in lab.repeats():
            for contender in in_turn(list(drivers), repeat):
                _submit_from_zero(contender, drivers[contender])
                drivers[contender] = _recover(contender)
                contender.go_to_zero()


def _first_result(contender: Contender, driver: Driver) -> dict[str, float]:
    driver.ask("first_result")
    contender.on_submit()
    return driver.answer()


def _submit_from_zero(contender: Contender, driver: Driver) -> None:
    contender.go_to_zero()
    wait_until(lambda: driver.call("live_workers")["count"] == 0, "Ray to have no worker")
    times = _first_result(contender, driver)
    created = min(pod.seen_at for pod in list(contender.log.workers[CLUSTER].values()))
    contender.lab.record("submit-pod", contender.name, created - times["submitted"])
    contender.lab.record("submit-result", contender.name, times["finished"] - times["submitted"])


def _recover(contender: Contender) -> Driver:
    contender.go_to_zero()
    began = time.time()
    contender.kill_head()
    driver = contender.connect()
    finished = _first_result(contender, driver)["finished"]
    contender.lab.record("head-killed", contender.name, finished - began)
    return driver


def footprint(lab: Lab) -> None:
    """What control costs while nothing happens: with one cluster, and then with several."""
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(Ours(lab))
        ours.install()
        _await_idle(ours, [CLUSTER])
        _idle_operator(ours)
        rivals: list[Ours | Peer] = [ours, *([stack.enter_context(Peer(lab))] if lab.peer else [])]
        names = [f"ray{number}" for number in range(lab.sizes.real_clusters)]
        for peer in rivals[1:]:
            peer.install()
        for each in rivals:
            each.grow_to(names)
        for each in rivals:
            _await_idle(each, names)
        for _ in lab.repeats():
            time.sleep(lab.sizes.window_seconds / 4)
            for each in rivals:
                processes = usage.processes_in(each.control_containers())
                lab.record("control-memory", each.name, usage.proportional_mib(processes))


def _await_idle(contender: Contender, clusters: list[str]) -> None:
    def is_ready(cluster: str) -> bool:
        name = contender.head(cluster).name
        return contender.log.pods[name].is_ready

    wait_until(lambda: all(map(is_ready, clusters)), f"{contender.name}'s heads to be ready")
    # The status that says so is still to be written.
    time.sleep(contender.lab.sizes.window_seconds / 2)


def _idle_operator(ours: Ours) -> None:
    lab = ours.lab
    (operator,) = usage.processes_in(ours.control_containers())
    before = lab.api_writes(OUR_KINDS)
    for _ in lab.repeats():
        lab.record("idle-cpu", ours.name, *usage.cpu_percents([operator], lab.sizes.window_seconds))
        lab.record("idle-memory", ours.name, usage.resident_mib(operator))
    lab.record("idle-writes", ours.name, lab.api_writes(OUR_KINDS) - before)


def throughput(lab: Lab) -> None:
    """Empty tasks on a head that we poll, against one that has Ray's period and no poller."""
    busy = {"rayResources": {"CPU": 2}}
    seconds = lab.sizes.window_seconds / 4
    with Ours(lab, busy, most_workers=0) as ours, Floor(lab, busy | _RAYS_PERIOD) as floor:
        floor.install()
        ours.install()
        drivers = [(each.name, each.connect()) for each in (ours, floor)]
        for _, driver in drivers:
            driver.call("throughput", 2 * seconds)
        # Three times as many samples, because the target is finer than their spread.
        for repeat in range(3 * lab.sizes.repeats):
            for name, driver in in_turn(drivers, repeat):
                rate = driver.call("throughput", seconds)["tasks_per_second"]
                lab.record("throughput", name, rate)


def reports(lab: Lab) -> None:
    """The GCS's CPU as real nodes join, at our period of demand reports and at Ray's."""
    with Floor(lab) as fast, Floor(lab, _RAYS_PERIOD) as slow:
        heads = {"rayhelm": fast, "floor": slow}
        for each in heads.values():
            each.install()
        drivers = [each.connect() for each in heads.values()]
        servers = [_gcs_server(each) for each in heads.values()]
        present = 0
        for nodes in lab.sizes.real_nodes:
            # One pair at a time: the floor does not replace a worker that starves as it starts.
            for count in range(present + 1, nodes + 1):
                for each in heads.values():
                    each.on_submit()
                for driver in drivers:
                    _await_nodes(driver, count)
            present = nodes
            time.sleep(lab.sizes.window_seconds / 2)
            for _ in lab.repeats():
                percents = usage.cpu_percents(servers, lab.sizes.window_seconds / 4)
                for name, percent in zip(heads, percents, strict=True):
                    lab.record(f"gcs-cpu-{nodes}", name, percent)


def _await_nodes(driver: Driver, count: int) -> None:
    wait_until(lambda: driver.call("live_workers")["count"] == count, f"{count} nodes", 0.5)


def _gcs_server(contender: Contender) -> psutil.Process:
    for process in usage.processes_in(list(contender.head().running.values())):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.name() == "gcs_server":
                return process
    raise ScriptError("The head runs no gcs_server.")
