"""Times a task that needs packages, from a real index behind a limited link."""

import argparse
import statistics
import time
from collections.abc import Iterator

from rayhelm.api.merge import overlay
from rayhelm.clients.kube import Json
from rayhelm_ci.bench import side_by_side
from rayhelm_ci.bench.inside import is_inside, run_inside
from rayhelm_ci.bench.operator import figures
from rayhelm_ci.bench.operator.contenders import CLUSTER, Contender, Ours
from rayhelm_ci.bench.operator.lab import Lab, in_turn, wait_until
from rayhelm_ci.bench.operator.peer import Peer
from rayhelm_ci.bench.packages.index_pod import Index, serving
from rayhelm_ci.bench.packages.lists import LISTS, Packages

_OWN, _OUR_PIP = "rayhelm, packages", "rayhelm, runtime_env.pip"
_THEIR_PIP, _THEIR_UV = "KubeRay, runtime_env.pip", "KubeRay, runtime_env.uv"
_FIRST, _NEW_WORKER = "large: install to first result", "large: submit to result on a new worker"
_TARGETS = [
    (_NEW_WORKER, _OWN, _THEIR_PIP, 0.25),
    (_NEW_WORKER, _OWN, _THEIR_UV, 0.5),
    (_NEW_WORKER, _OUR_PIP, _THEIR_PIP, 0.25),
    (_FIRST, _OWN, _THEIR_PIP, 1),
    (_FIRST, _OWN, _THEIR_UV, 1),
]
_MANY_WORKERS = 8


class WithPackages(Ours):
    def __init__(self, lab: Lab, packages: Packages, index: Index, most_workers: int = 1) -> None:
        super().__init__(lab, most_workers=most_workers)
        self.more: Json = {
            "packages": packages.requirements,
            "podDefaults": {"env": index.variables},
        }

    def _values(self) -> Json:
        return dict(overlay(super()._values(), self.more))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    side_by_side.add_arguments(parser, LISTS)


def run(args: argparse.Namespace) -> int:
    wheels = {name: LISTS[name].wheels() for name in args.only}
    if not is_inside():
        return run_inside(["ray"])
    with side_by_side.lab_for("packages", args) as lab:
        for name, folder in wheels.items():
            with serving(lab, folder) as index:
                for repeat in lab.repeats():
                    for way in in_turn(list(_ways(lab, LISTS[name], index)), repeat):
                        _measure(name, *way)
                _many_workers(lab, name, index)
        print(*_report(figures.load(lab.samples)), sep="\n")
    return 0


def _ways(lab: Lab, packages: Packages, index: Index) -> Iterator[tuple[str, Contender, Json]]:
    """Each with the task's runtime environment."""
    pip, uv = ({key: packages.requirements, "env_vars": index.variables} for key in ("pip", "uv"))
    yield _OWN, WithPackages(lab, packages, index), {}
    yield _OUR_PIP, Ours(lab), pip
    if lab.peer:
        yield _THEIR_PIP, Peer(lab), pip
        yield _THEIR_UV, Peer(lab), uv


def _measure(name: str, who: str, contender: Contender, runtime_env: Json) -> None:
    task, lab = ("import_on_workers", LISTS[name].modules, runtime_env), contender.lab
    with contender:
        began = time.time()
        contender.install()
        driver = contender.connect()
        lab.record(f"{name}: install to first result", who, driver.call(*task)["finished"] - began)
        contender.go_to_zero()
        wait_until(lambda: driver.call("live_workers")["count"] == 0, "Ray to have no worker")
        times = driver.call(*task)
        seconds = times["finished"] - times["submitted"]
        lab.record(f"{name}: submit to result on a new worker", who, seconds)


def _many_workers(lab: Lab, name: str, index: Index) -> None:
    """They start only once the index is off."""
    before = index.downloads()
    with WithPackages(lab, LISTS[name], index, _MANY_WORKERS) as ours:
        ours.install()
        driver = ours.connect()
        with index.off():
            ours.more["podTypes"] = {"worker": {"minWorkers": _MANY_WORKERS}}
            ours.grow_to([CLUSTER])
            times = driver.call("import_on_workers", LISTS[name].modules, {}, _MANY_WORKERS)
    seconds, sent = times["finished"] - times["submitted"], index.downloads() - before
    lab.record(f"{name}: {_MANY_WORKERS} workers with the index off", _OWN, seconds)
    lab.record(f"{name}: most downloads of one wheel for them", _OWN, max(sent.values()))


def _report(samples: figures.Samples) -> Iterator[str]:
    yield "Median (lowest to highest, samples)"
    for (figure, who), values in sorted(samples.items()):
        spread = f"{min(values):.3g} to {max(values):.3g}, {len(values)}"
        yield f"{figure:46} {who:26} {statistics.median(values):.3g} ({spread})"
    yield "\nTargets"
    for figure, ours, theirs, limit in _TARGETS:
        if samples.keys() >= {(figure, ours), (figure, theirs)}:
            top, bottom = (statistics.median(samples[figure, who]) for who in (ours, theirs))
            verdict = "met" if top / bottom <= limit else "MISSED"
            yield f"{verdict:7} {figure}, {ours} / {theirs}: {top / bottom:.2f}, at most {limit:g}"
