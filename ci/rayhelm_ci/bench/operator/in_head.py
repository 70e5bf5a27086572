"""A Ray driver. It runs in a head pod, and answers each line of input with one of JSON."""

import functools
import importlib
import json
import logging
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import ray

_BATCH = 200


@ray.remote(num_cpus=1)
def nothing() -> None:
    return None


@ray.remote(num_cpus=1)
def host() -> str:
    time.sleep(0.5)
    return socket.gethostname()


@ray.remote(num_cpus=1)
def load(modules: list[str]) -> None:
    for name in modules:
        importlib.import_module(name)


@ray.remote
class Counter:
    total = 0

    def add(self) -> int:
        self.total += 1
        return self.total


class Backlog:
    """Tasks that are kept coming, and the workers that have answered."""

    def __init__(self) -> None:
        self.width, self.error = 0, ""
        self.pending: list[ray.ObjectRef[str]] = []
        self.hosts: set[str] = set()
        threading.Thread(target=self._feed, daemon=True).start()

    def _feed(self) -> None:
        while True:
            self.pending += [host.remote() for _ in range(self.width - len(self.pending))]
            done, rest = ray.wait(self.pending, timeout=0.05) if self.pending else ([], [])
            try:
                self.hosts.update(ray.get(done))
            except ray.exceptions.RayError as error:
                self.error = repr(error)
            self.pending = rest
            time.sleep(0.01)

    def wait(self, condition: Callable[[], object]) -> dict[str, float]:
        while not condition():
            time.sleep(0.05)
        if self.error:
            sys.exit(self.error)
        return {"finished": time.time()}


_backlog = functools.cache(Backlog)


def keep_busy(tasks: int, workers: int) -> dict[str, float]:
    """Returns once so many workers have answered, since the first call."""
    _backlog().width = tasks
    return _backlog().wait(lambda: len(_backlog().hosts) >= workers)


def await_workers(count: int) -> dict[str, float]:
    """Until so many have joined, the dead included."""
    return _backlog().wait(lambda: len(ray.nodes()) > count)  # type: ignore[no-untyped-call]


def finish_tasks() -> dict[str, float]:
    _backlog().width = 0
    return _backlog().wait(lambda: not _backlog().pending)


def first_result() -> dict[str, float]:
    submitted = time.time()
    ray.get(nothing.remote(), timeout=240)
    return {"submitted": submitted, "finished": time.time()}


def count() -> dict[str, float]:
    """How often a detached actor on a worker has been asked this."""
    named = {"name": "counter", "namespace": "bench", "lifetime": "detached", "get_if_exists": True}
    counter = Counter.options(**named).remote()  # type: ignore[attr-defined]
    return {"count": ray.get(counter.add.remote(), timeout=240), "finished": time.time()}


def import_on_workers(
    modules: list[str], runtime_env: dict[str, object], workers: int = 1
) -> dict[str, float]:
    """With several workers, one task on each of those that have joined."""
    submitted, options = time.time(), [{"runtime_env": runtime_env}]
    if workers > 1:
        await_workers(workers)
        nodes = [x["NodeID"] for x in ray.nodes() if x["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
        options = [{**options[0], "label_selector": {"ray.io/node-id": node}} for node in nodes]
    ray.get([load.options(**each).remote(modules) for each in options], timeout=280)
    return {"submitted": submitted, "finished": time.time()}


def throughput(seconds: float) -> dict[str, float]:
    began, done = time.monotonic(), 0
    while time.monotonic() - began < seconds:
        done += len(ray.get([nothing.remote() for _ in range(_BATCH)], timeout=240))
    return {"tasks_per_second": done / (time.monotonic() - began)}


def live_workers() -> dict[str, float]:
    return {"count": sum(node["Alive"] for node in ray.nodes()) - 1}  # type: ignore[no-untyped-call]


def main() -> None:
    # `ray start` writes this last, which is sooner than any readiness probe could tell.
    while not Path("/tmp/ray/ray_current_cluster").exists():
        time.sleep(0.05)
    ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print("\nanswer:", json.dumps(globals()[name](*arguments)), flush=True)


if __name__ == "__main__":
    main()
