"""Who is measured on real pods: rayhelm's chart, and the floor, a script that only makes pods."""

import contextlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from rayhelm.api import labels
from rayhelm.api.cluster import resolve
from rayhelm.api.merge import overlay
from rayhelm.api.model import ClusterSpec
from rayhelm.clients.kube import PODS, SECRETS, Json
from rayhelm.manifests import HeadLink, Owner, ray_pod, token_secret
from rayhelm_ci.bench.operator.driver import Driver
from rayhelm_ci.bench.operator.lab import Lab, wait_until
from rayhelm_ci.bench.operator.pod_log import Pod, watching
from rayhelm_ci.common import ROOT, run

CHART = ROOT / "charts" / "rayhelm"
CLUSTER = "ray0"
IDLE_SECONDS = 2
_ENDING_SECONDS = 3
HEAD_SIZE = {"requests": {"cpu": "50m", "memory": "2Gi"}, "limits": {"memory": "2Gi"}}
WORKER_SIZE = {"requests": {"cpu": "50m", "memory": "1Gi"}, "limits": {"memory": "1Gi"}}


def _pod_types(head: Json, most_workers: int) -> Json:
    return {
        "rayHeadType": overlay({"resources": HEAD_SIZE, "rayResources": {"CPU": 0}}, head),
        "worker": {"resources": WORKER_SIZE, "maxWorkers": most_workers},
    }


class Contender(ABC):
    """Clusters in a namespace of their own, from `with` to its end."""

    name: str
    operator_selector = "app.kubernetes.io/component=operator"
    ray_container = labels.RAY_CONTAINER

    def __init__(self, lab: Lab, head: Json | None = None, most_workers: int = 1) -> None:
        self.lab = lab
        self._pod_types = _pod_types(head or {}, most_workers)
        self._most_workers = most_workers
        self._stack = contextlib.ExitStack()
        self._killed: set[str] = set()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self.namespace = stack.enter_context(self.lab.namespace())
            self.log = stack.enter_context(watching(self.lab.kube, self.namespace))
            stack.callback(self._end_pods)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @abstractmethod
    def install(self) -> None:
        """Asks for one cluster, and whatever serves it."""

    def on_submit(self) -> None:  # noqa: B027
        """Only the floor is told of work. The others must find out."""

    def head(self, cluster: str = CLUSTER) -> Pod:
        def running() -> Iterator[Pod]:
            for pod in self.log.pods.values():
                is_head = (pod.cluster, pod.role) == (cluster, labels.HEAD)
                if is_head and self.ray_container in pod.running and pod.name not in self._killed:
                    yield pod

        return self.log.wait_for(lambda: next(running(), None), f"{self.name}'s head")

    def connect(self, cluster: str = CLUSTER) -> Driver:
        driver = Driver(self.namespace, self.head(cluster).name, self.ray_container)
        self._stack.callback(driver.close)
        driver.call("live_workers")
        return driver

    def go_to_zero(self) -> None:
        self.log.wait_for_workers(CLUSTER, 0)

    def give_up_head(self) -> str:
        """From now on `head` waits for the next."""
        self._killed.add(name := self.head().name)
        return name

    def kill_head(self) -> None:
        self.lab.kube.delete(PODS, self.namespace, self.give_up_head(), grace_seconds=0)

    def restart_operator(self) -> None:
        run("kubectl", "-n", self.namespace, "delete", "pod", "--selector", self.operator_selector)

    def control_containers(self) -> list[str]:
        """The ids of the operator and of the heads' sidecars."""
        return [
            container
            for pod in list(self.log.pods.values())
            for name, container in pod.running.items()
            if name != self.ray_container
        ]

    def helm(self, action: str, release: str, chart: Path, values: Json) -> None:
        helm = ["helm", "--namespace", self.namespace]
        if action == "install":
            self._stack.callback(
                run, *helm, "uninstall", release, "--no-hooks", "--ignore-not-found"
            )
        run(*helm, action, release, chart, "--skip-crds", "--values=-", input=json.dumps(values))

    def _end_pods(self) -> None:
        for name in list(self.log.pods):
            self.lab.kube.delete(PODS, self.namespace, name, grace_seconds=1)
        # One that the kubelet is already ending keeps its grace period, but idles through it.
        deadline = time.monotonic() + _ENDING_SECONDS
        wait_until(lambda: not self.log.pods or time.monotonic() > deadline, "the pods to end")


class Ours(Contender):
    name = "rayhelm"

    def install(self) -> None:
        self.helm("install", CLUSTER, CHART, self._values())

    def grow_to(self, clusters: list[str]) -> None:
        values: Json = self._values() | {"clusters": {name: {} for name in clusters}}
        self.helm("upgrade", CLUSTER, CHART, values)

    def _values(self) -> Json:
        return {
            "image": self.lab.ray_image,
            "operator": {"baseImage": self.lab.ray_image},
            "idleTimeoutMinutes": IDLE_SECONDS / 60,
            "podTypes": self._pod_types,
        }


class OursWithTls(Ours):
    name = "rayhelm with tls"

    def _values(self) -> Json:
        return super()._values() | {"tls": True}


class Floor(Contender):
    """It makes rayhelm's pods, with a plain `ray start`, at the moment that they are needed."""

    name = "floor"

    def install(self) -> None:
        plain = {"env": {"RAYHELM_PLAIN_START": "1"}}
        types = [{"name": name, **overlay(keys, plain)} for name, keys in self._pod_types.items()]
        spec = ClusterSpec.model_validate({"image": self.lab.ray_image, "podTypes": types})
        self._cluster, self._owner = resolve(CLUSTER, spec), Owner(CLUSTER, self.namespace)
        self.lab.kube.create(SECRETS, token_secret(self._owner, self.namespace))
        self._head = ray_pod(self._cluster, self._cluster.head, self._owner, HeadLink(""))
        self.lab.kube.create(PODS, self._head)

    def connect(self, cluster: str = CLUSTER) -> Driver:
        link = HeadLink("", self.log.wait_for(lambda: self.head().ip, "the head's address"))
        self._worker = ray_pod(self._cluster, self._cluster.workers["worker"], self._owner, link)
        return super().connect(cluster)

    def on_submit(self) -> None:
        self.lab.kube.create(PODS, self._worker)

    def go_to_zero(self) -> None:
        for name in list(self.log.workers[CLUSTER]):
            self.lab.kube.delete(PODS, self.namespace, name)
        super().go_to_zero()

    def kill_head(self) -> None:
        super().kill_head()
        self.lab.kube.create(PODS, self._head)
