"""The rounds of a soak, and what must hold throughout and at its end."""

import contextlib
import random
import re
import statistics
import time
from collections import defaultdict

from soak import scenes
from soak.faults import FAULTS, operator_pod
from soak.work import Work
from support.pods import name_of
from support.shell import wait_until

MAX_WORKERS = 3
MAX_OF_A_TYPE = 2
TYPES = ["a", "b"]
VALUES = {
    # It also serves the scenes, in namespaces of their own.
    "namespacedOperator": False,
    "maxWorkers": MAX_WORKERS,
    "idleTimeoutMinutes": 0.5,
    "podTypes": {
        # Or its results would pass for those of a new worker.
        "rayHeadType": {"rayResources": {"CPU": 0}},
        **{name: {"maxWorkers": MAX_OF_A_TYPE} for name in TYPES},
    },
}
# A restart would hide a leak, so one operator process serves the rest of the time.
SHARE_WITH_OPERATOR_FAULTS = 0.4
ALLOWED_GROWTH_MIB = 5
_ROUNDS = [*FAULTS, *scenes.SCENES]


class Soak:
    def __init__(self, namespace, seed):
        self.namespace = namespace
        self.random = random.Random(seed)
        self.release = namespace.install(VALUES)
        self.cluster = self.release.cluster.wait_ready()
        self.recoveries = defaultdict(list)
        self.results = 0
        self.scenes = []
        self.memory = []
        """(process, minute, resident MiB) of the operator, after each round."""
        self._running = []
        self._started = time.monotonic()

    @property
    def minute(self):
        return (time.monotonic() - self._started) / 60

    def run(self, minutes):
        deck = []
        while self.minute < minutes:
            deck = deck or self.random.sample(_ROUNDS, len(_ROUNDS))
            if (fault := deck.pop()) in scenes.SCENES:
                self._scene(fault)
            elif not fault.restarts_operator or self.minute < SHARE_WITH_OPERATOR_FAULTS * minutes:
                self._round(fault)

    def start_work(self, *, retries):
        work = self._cleanup.enter_context(Work(self.cluster, retries=retries))
        self._running.append(work)
        return work

    def finish(self, work):
        work.finish()
        self.abandon(work)

    def abandon(self, work):
        """Counts the results so far. Without Redis, work ends with its head."""
        self.results += len(work.answers())
        self._running.remove(work)

    def _round(self, fault):
        with contextlib.ExitStack() as self._cleanup:
            work = self.start_work(retries=fault.retries)
            self._wait_until_all_work(work)
            time.sleep(self.random.uniform(0, 5))
            struck = time.monotonic()
            print(f"{self.minute:5.1f} min  {fault.name}", end="", flush=True)
            fault.strike(self, work)
            seconds = time.monotonic() - struck
            for each in list(self._running):
                self.finish(each)
        self.recoveries[fault.name].append(seconds)
        self._check_limits()
        self._sample_memory()
        print(f": recovered in {seconds:.0f} s; operator {self.memory[-1][2]:.1f} MiB", flush=True)

    def _scene(self, scene):
        print(f"{self.minute:5.1f} min  {scene.__name__}", end="", flush=True)
        self.scenes.append((scene.__name__, scenes.play(scene, self.random)))
        self._sample_memory()
        print(f": {self.scenes[-1][1]}; operator {self.memory[-1][2]:.1f} MiB", flush=True)

    def _wait_until_all_work(self, work):
        """A worker's pod is ready before its Ray is, so only a result shows that it has joined."""

        def all_work():
            pods = set(map(name_of, self.cluster.workers()))
            return len(pods) == MAX_WORKERS and pods <= set(work.answers().values())

        work.wait_for_answer()
        wait_until(all_work, f"a result from each of {MAX_WORKERS} workers")

    def _check_limits(self):
        peak = self.namespace.history.most_at_once
        assert peak(role="head") == 1, "There were two heads at once."
        assert peak(role="worker") <= MAX_WORKERS, "The cluster's maxWorkers was passed."
        for name in TYPES:
            assert peak(pod_type=name) <= MAX_OF_A_TYPE, f"The maxWorkers of {name} was passed."

    def _sample_memory(self):
        pod = wait_until(lambda: operator_pod(self.namespace), "a ready operator")
        (container,) = self.namespace.get("pods", pod)["status"]["containerStatuses"]
        assert container["restartCount"] == 0, "The operator crashed."
        read = "print(open('/proc/1/status').read())"
        status = self.namespace.exec(pod, "python", "-c", read).stdout
        self.memory.append((pod, self.minute, int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024))

    def check_memory(self):
        """Returns a line on the last operator process, whose first third counts as warm-up."""
        last = [sample[1:] for sample in self.memory if sample[0] == self.memory[-1][0]]
        if len(last) < 6:
            return "Operator memory: too few rounds to judge."
        warm = last[len(last) // 3 :]
        minutes, sizes = zip(*warm, strict=True)
        growth = statistics.linear_regression(minutes, sizes).slope * (minutes[-1] - minutes[0])
        line = (
            f"Operator memory: {sizes[0]:.1f} to {sizes[-1]:.1f} MiB over the last "
            f"{minutes[-1] - minutes[0]:.1f} minutes, a trend of {growth:+.1f} MiB."
        )
        assert growth <= ALLOWED_GROWTH_MIB, line
        return line

    def check_nothing_leaks(self):
        self.cluster.wait_workers(0)
        assert len(self.cluster.pods()) == 1, list(map(name_of, self.cluster.pods()))
        self._check_limits()
        self.release.uninstall()

        def left():
            names = (
                self.namespace.names(kind) for kind in ("pods", "services", "secrets", "leases")
            )
            return [name for each in names for name in each if not name.startswith("client-")]

        wait_until(lambda: not left(), "nothing left after the uninstall")
