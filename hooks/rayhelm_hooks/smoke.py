"""`helm test`: runs a task on a worker or asks a RayService's proxies, or says why it cannot.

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
# The chart leaves out a cluster that its values suspend, but does not know of `rayhelm suspend`.
SUSPENDED = "is suspended, so nothing was tested"


def read_status(plural: str, name: str) -> dict[str, Any]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    namespace = (ACCOUNT / "namespace").read_text()
    request = urllib.request.Request(
        f"https://{server}/apis/cluster.ray.io/v1/namespaces/{namespace}/{plural}/{name}",
        headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"},
    )
    context = ssl.create_default_context(cafile=str(ACCOUNT / "ca.crt"))
    with urllib.request.urlopen(request, timeout=20, context=context) as response:
        found = json.load(response)
    status: dict[str, Any] = found.get("status", {})
    return {**status, "generation": found["metadata"]["generation"]}


def holds(status: dict[str, Any], condition: str) -> bool:
    return any(
        (each["type"], each["status"]) == (condition, "True")
        for each in status.get("conditions", [])
    )


def is_waking(status: dict[str, Any]) -> bool:
    return any(each.get("reason") == "Waking" for each in status.get("conditions", []))


def causes(status: dict[str, Any]) -> list[str]:
    """What a status says that could keep a task from running, or a request from its answer."""
    if status.get("observedGeneration", -1) < 0:
        return ["No operator has seen this cluster. Is one running that serves this namespace?"]
    lines = [
        f"Not ready: {each.get('message') or each['reason']}"
        for each in status.get("conditions", [])
        if each["type"] == "Ready" and (each["status"] != "True" or is_waking(status))
    ]
    lines += _serve_causes(status.get("serve", {}))
    lines += [f"Waiting: {each['message']}" for each in status.get("waiting", [])]
    lines += [
        f"Pod type {each['name']} is unavailable: {each['unavailable']}"
        for each in status.get("podTypes", [])
        if each.get("unavailable")
    ]
    if failure := status.get("lastFailure"):
        lines.append(f"Last failure, of {failure['podType']}: {failure['message']}")
    return lines


def _serve_causes(serve: dict[str, Any]) -> list[str]:
    lines = [
        f"Application {each['name']} is {each['status']}. {each.get('message', '')}".strip()
        for each in serve.get("applications", [])
        if each["status"] != "RUNNING"
    ]
    if rollout := serve.get("rollout"):
        lines.append(f"The rollout waits for {rollout['waitingFor']}")
    if failed := serve.get("failedRollout"):
        lines.append(f"The rollout has failed: {failed['message']}")
    return lines


class Test:
    plural = "rayclusters"

    def __init__(self, cluster: str, address: str) -> None:
        self._cluster, self._address = cluster, address
        self.step = "waiting for the cluster to be ready"

    def run(self) -> str:
        """Returns what the cluster has shown that it can do."""
        raise NotImplementedError

    def fail(self, problem: str) -> NoReturn:
        try:
            lines = causes(self._status())
        except OSError as error:
            lines = [f"Its status cannot be read: {error}"]
        first = f"FAILED: cluster {self._cluster}, while {self.step}: {problem}"
        print(first, *lines, sep="\n  ", flush=True)
        os._exit(1)  # The main thread may hang in Ray.

    def _status(self) -> dict[str, Any]:
        return read_status(self.plural, self._cluster)


class ServeTest(Test):
    """Runs no task, which could add a worker to a service that needs none."""

    plural = "rayservices"

    def run(self) -> str:
        self.step = "waiting for its applications to run"
        while not self._is_rolled_out(status := self._status()):
            time.sleep(1)
        if status.get("phase") == "Suspended":
            return SUSPENDED
        self.step = f"asking {self._address}"
        self._ask()
        names = ", ".join(each["name"] for each in status["serve"].get("applications", []))
        return f"answers at {self._address}, and runs: {names}"

    def _is_rolled_out(self, status: dict[str, Any]) -> bool:
        """Ready is not enough: it holds too while an earlier version serves."""
        if status.get("observedGeneration") != status["generation"]:
            return False
        if holds(status, "Stalled"):
            self.fail("this version will not run without a change.")
        return holds(status, "Ready") and not (
            holds(status, "Reconciling") or _serve_causes(status["serve"])
        )

    def _ask(self) -> None:
        # Serve's certificate is for the name that its users dial, and nothing secret is sent.
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        # A Service takes a moment to reach a pod that has just become ready.
        for attempts_left in reversed(range(CONNECT_ATTEMPTS)):
            try:
                url = f"{self._address}/-/healthz"
                urllib.request.urlopen(url, timeout=10, context=context).close()
                return
            except OSError:
                if not attempts_left:
                    raise
                time.sleep(2)


class TaskTest(Test):
    def __init__(self, cluster: str, address: str, token_file: str | None) -> None:
        super().__init__(cluster, address)
        self._token_file = token_file

    def run(self) -> str:
        # A sleeping cluster is Ready too, and connecting wakes it.
        if self._wait_until_ready().get("phase") == "Suspended":
            return SUSPENDED
        if self._token_file:
            self.step = "waiting for the token's Secret"
            # The volume is optional, so that this pod starts and explains when there is none.
            while not Path(self._token_file).exists():
                time.sleep(1)
            os.environ["RAY_AUTH_TOKEN"] = Path(self._token_file).read_text().strip()
        self.step = "waiting for the certificates' Secret"
        while not Path(os.environ.get("RAY_TLS_SERVER_KEY", "/")).exists():
            time.sleep(1)
        self.step = f"connecting to {self._address}"
        self._connect()
        self.step = "waiting for a task to run on a worker"
        return f"ran a task on the worker {_run_on_worker()}"

    def _wait_until_ready(self) -> dict[str, Any]:
        while not holds(status := self._status(), "Ready"):
            if holds(status, "Stalled"):
                self.fail("it will not start without a change.")
            time.sleep(1)
        return status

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
                # A head that needs a new node outlasts the client's patience.
                while is_waking(self._status()):
                    time.sleep(1)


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
    test: Test
    if url := os.environ.get("RAYHELM_SERVE_URL"):
        test = ServeTest(cluster, url)
    else:
        token_file = os.environ.get("RAYHELM_TOKEN_FILE")
        test = TaskTest(cluster, os.environ["RAYHELM_ADDRESS"], token_file)
    timer = threading.Timer(seconds, test.fail, [f"gave up after {seconds:g} s."])
    timer.start()
    try:
        shown = test.run()
    except Exception as error:
        test.fail(f"{type(error).__name__}: {error}")
    timer.cancel()
    print(f"OK: cluster {cluster} {shown}.")


if __name__ == "__main__":
    main()
