"""`helm test`: runs a task on a worker, or says why it cannot.

The chart carries a copy and runs it in the cluster's own image, so it must work on Python 3.8
with nothing but Ray. It is passed as an argument, in which Kubernetes would expand a dollar sign.
"""

from __future__ import annotations

import json
import logging
import os
import socket
import ssl
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any, NoReturn

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Every node has memory, whereas a head or a GPU worker may have no CPU for Ray.
BUNDLE = {"memory": 2.0**20}
CONNECT_ATTEMPTS = 5


def read_status(cluster: str) -> dict[str, Any]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    namespace = (ACCOUNT / "namespace").read_text()
    request = urllib.request.Request(
        f"https://{server}/apis/cluster.ray.io/v1/namespaces/{namespace}/rayclusters/{cluster}",
        headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"},
    )
    context = ssl.create_default_context(cafile=str(ACCOUNT / "ca.crt"))
    with urllib.request.urlopen(request, timeout=20, context=context) as response:
        status: dict[str, Any] = json.load(response).get("status", {})
    return status


def holds(status: dict[str, Any], condition: str) -> bool:
    return any(
        (each["type"], each["status"]) == (condition, "True")
        for each in status.get("conditions", [])
    )


def causes(status: dict[str, Any]) -> list[str]:
    """What a RayCluster's status says that could keep a task from running."""
    if status.get("observedGeneration", -1) < 0:
        return ["No operator has seen this cluster. Is one running that serves this namespace?"]
    lines = [
        f"Not ready: {each.get('message') or each['reason']}"
        for each in status.get("conditions", [])
        if each["type"] == "Ready" and each["status"] != "True"
    ]
    lines += [f"Waiting: {each['message']}" for each in status.get("waiting", [])]
    lines += [
        f"Pod type {each['name']} is unavailable: {each['unavailable']}"
        for each in status.get("podTypes", [])
        if each.get("unavailable")
    ]
    if failure := status.get("lastFailure"):
        lines.append(f"Last failure, of {failure['podType']}: {failure['message']}")
    return lines


class SmokeTest:
    def __init__(self, cluster: str, address: str, token_file: str | None) -> None:
        self._cluster, self._address, self._token_file = cluster, address, token_file
        self.step = "waiting for the cluster to be ready"

    def run(self) -> str:
        """Returns the name of the worker that ran the task."""
        self._wait_until_ready()
        if self._token_file:
            self.step = "waiting for the token's Secret"
            # The volume is optional, so that this pod starts and explains when there is none.
            while not Path(self._token_file).exists():
                time.sleep(1)
            os.environ["RAY_AUTH_TOKEN"] = Path(self._token_file).read_text().strip()
        self.step = f"connecting to {self._address}"
        self._connect()
        self.step = "waiting for a task to run on a worker"
        return _run_on_worker()

    def fail(self, problem: str) -> NoReturn:
        try:
            lines = causes(read_status(self._cluster))
        except OSError as error:
            lines = [f"Its status cannot be read: {error}"]
        first = f"FAILED: cluster {self._cluster}, while {self.step}: {problem}"
        print(first, *lines, sep="\n  ", flush=True)
        os._exit(1)  # The main thread may hang in Ray.

    def _wait_until_ready(self) -> None:
        while not holds(status := read_status(self._cluster), "Ready"):
            if holds(status, "Stalled"):
                self.fail("it will not start without a change.")
            time.sleep(1)

    def _connect(self) -> None:
        import ray

        # The first connection to a head that has only just become ready fails now and then.
        for attempts_left in reversed(range(CONNECT_ATTEMPTS)):
            try:
                ray.init(self._address, logging_level=logging.WARNING)
                return
            except (ConnectionError, RuntimeError):
                if not attempts_left:
                    raise
                ray.shutdown()
                time.sleep(2)


def _run_on_worker() -> str:
    import ray
    from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

    def locate() -> tuple[str, str]:
        return ray.get_runtime_context().get_node_id(), socket.gethostname()

    # Of two bundles on different nodes, one is on a worker whatever the head offers.
    group = ray.util.placement_group([BUNDLE, BUNDLE], strategy="STRICT_SPREAD")
    ray.get(group.ready())
    task = ray.remote(locate)
    tasks = [
        task.options(
            num_cpus=0,
            memory=BUNDLE["memory"],
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle),
        ).remote()
        for bundle in (0, 1)
    ]
    hosts = dict(ray.get(tasks))
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    heads = {node["NodeID"] for node in nodes if "node:__internal_head__" in node["Resources"]}
    ray.util.remove_placement_group(group)
    return next(host for node, host in hosts.items() if node not in heads)


def main() -> None:
    cluster, seconds = os.environ["RAYHELM_CLUSTER"], float(os.environ["RAYHELM_TIMEOUT_SECONDS"])
    test = SmokeTest(cluster, os.environ["RAYHELM_ADDRESS"], os.environ.get("RAYHELM_TOKEN_FILE"))
    timer = threading.Timer(seconds, test.fail, [f"gave up after {seconds:g} s."])
    timer.start()
    try:
        worker = test.run()
    except Exception as error:
        test.fail(f"{type(error).__name__}: {error}")
    timer.cancel()
    print(f"OK: cluster {cluster} ran a task on the worker {worker}.")


if __name__ == "__main__":
    main()
