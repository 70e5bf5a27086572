"""rayhelm runs the job: as an entry of the values, from the command line, and as a RayRun."""

import json
import shlex
import sys
import tempfile
import time

from rayhelm.api import run_marks as marks
from rayhelm.clients.kube import JOBS, RAYRUNS, Json
from rayhelm_ci.bench.jobs.runner import KEPT, LEAST_WORKERS, SCALED, Runner, entrypoint
from rayhelm_ci.bench.operator.contenders import CLUSTER, IDLE_SECONDS, WORKER_SIZE
from rayhelm_ci.bench.operator.figures import OURS
from rayhelm_ci.bench.operator.lab import Lab, wait_until
from rayhelm_ci.common import ScriptError, run
from rayhelm_ci.generate.code import current_chart

HELM, HELM_UNCHECKED, COMMAND = f"{OURS} helm", f"{OURS} helm, no preflight", f"{OURS} run"
MANIFEST = f"{OURS} RayRun"


class Rayhelm(Runner):
    name = OURS

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.ways = [HELM, HELM_UNCHECKED, COMMAND]
        self._chart = current_chart()
        self._code = {"operator": {"baseImage": lab.ray_image}}

    @property
    def ways_to_a_running_cluster(self) -> list[str]:
        return [*self.ways, MANIFEST]

    @property
    def ways_to_a_burst(self) -> list[str]:
        return [MANIFEST]

    def install(self) -> None:
        values = {"operatorOnly": True, "namespacedOperator": True}
        self.helm("install", "operator", self._chart, self._code | values)
        self._await_operator()

    def run_with_cluster(self, way: str) -> None:
        values = self._values([KEPT])
        if way != COMMAND:
            self._run_entry("install", values, way, KEPT)
            return
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            print(json.dumps(values), file=file, flush=True)
            self._run_command(f"--values={file.name}", KEPT)

    def run(self, way: str, pool: str) -> None:
        if way == COMMAND:
            self._run_command(CLUSTER, pool)
        elif way == MANIFEST:
            self._run_manifests(pool, 1)
        else:
            self._run_entry("upgrade", self._values([KEPT, SCALED]), way, pool)

    def run_burst(self, way: str, count: int) -> None:
        self._run_manifests(KEPT, count)

    def seconds_to_stop(self) -> float:
        """From a suspension until the record shows its end, for a driver that ignores SIGTERM."""
        name, kube = next(self._names), self.lab.kube
        spec = {"cluster": CLUSTER, "entrypoint": "trap '' TERM; echo began; sleep 300"}
        self._apply_all(RAYRUNS, {name: spec})
        self._await_all(RAYRUNS, [name], lambda _, status: bool(status.get("log")))
        began = time.monotonic()
        kube.patch(RAYRUNS, self.namespace, name, {"spec": {"suspend": True}})
        self._await_all(RAYRUNS, [name], lambda _, status: status["state"] == "Suspended")
        return time.monotonic() - began

    def _run_manifests(self, pool: str, count: int) -> None:
        spec = {"cluster": CLUSTER, "entrypoint": shlex.join(entrypoint(pool))}
        specs = {next(self._names): spec for _ in range(count)}
        self._apply_all(RAYRUNS, specs)
        self._await_all(RAYRUNS, specs, _has_succeeded)

    def _run_command(self, where: str, pool: str) -> None:
        command = [sys.executable, "-m", "rayhelm", "run", "-n", self.namespace]
        run(*command, where, "--", *entrypoint(pool))

    def _run_entry(self, action: str, values: Json, way: str, pool: str) -> None:
        name = next(self._names)
        values["jobs"] = {name: {"entrypoint": shlex.join(entrypoint(pool))}}
        self.helm(action, CLUSTER, self._chart, values | {"hooks": {"preflight": way == HELM}})
        [job] = self.lab.kube.list(JOBS, self.namespace, f"{marks.JOB}={name}")
        record = job["metadata"]["name"]
        wait_until(lambda: self.lab.kube.get(RAYRUNS, self.namespace, record), "its record", 0.05)
        self._await_all(RAYRUNS, [record], _has_succeeded)

    def _apply_cluster(self) -> None:
        self.helm("install", CLUSTER, self._chart, self._values([KEPT, SCALED]))

    def _delete_all(self) -> None:
        run("helm", "-n", self.namespace, "uninstall", CLUSTER, "--no-hooks", "--ignore-not-found")

    def _values(self, pools: list[str]) -> Json:
        types: Json = {"rayHeadType": {"resources": self.head_size, "rayResources": {"CPU": 0}}}
        for pool in pools:
            counts = {"minWorkers": LEAST_WORKERS[pool], "maxWorkers": 1}
            types[pool] = {"resources": WORKER_SIZE, "rayResources": {pool: 1}, **counts}
        return {
            **self._code,
            "clusterOnly": True,
            "image": self.lab.ray_image,
            "idleTimeoutMinutes": IDLE_SECONDS / 60,
            "podTypes": types,
        }


def _has_succeeded(name: str, status: Json) -> bool:
    if status.get("exitCode"):
        raise ScriptError(f"{OURS}'s {name} failed: {status['message']}")
    return bool(status.get("state") == "Succeeded")
