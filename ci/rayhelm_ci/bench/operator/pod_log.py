"""Watches a namespace's pods, and notes when each came and went."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from rayhelm.api import labels
from rayhelm.clients.kube import PODS, Json, Kube
from rayhelm.clients.kube.watcher import Watcher
from rayhelm_ci.bench.operator.lab import WAIT_SECONDS
from rayhelm_ci.common import ScriptError

T = TypeVar("T")


@dataclass(frozen=True)
class Pod:
    name: str
    namespace: str
    cluster: str
    role: str
    ip: str
    seen_at: float
    is_ready: bool
    running: dict[str, str]
    """The id of each running container, by its name."""


class PodLog:
    """It reads our labels and KubeRay's. `on_change` is told of each pod that comes or goes."""

    def __init__(self, on_change: Callable[[Pod, bool], None] | None) -> None:
        self.pods: dict[str, Pod] = {}
        self.workers: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        self.changes = 0
        self.is_listed = False
        self._on_change = on_change
        self._changed = threading.Condition()

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        with self._changed:
            if value := self._changed.wait_for(condition, WAIT_SECONDS):
                return value
        raise ScriptError(f"Waited {WAIT_SECONDS} s in vain for {what}.")

    def wait_for_workers(self, cluster: str, count: int) -> None:
        self.wait_for(lambda: len(self.workers[cluster]) == count, f"{count} workers of {cluster}")

    def listed(self, manifests: Iterator[Json]) -> None:
        found = {pod.name: pod for pod in map(self._read, manifests)}
        with self._changed:
            for name in self.pods.keys() - found.keys():
                self._note(self.pods[name], exists=False)
            for pod in found.values():
                self._note(pod, exists=True)
            self.is_listed = True
            self._changed.notify_all()

    def changed(self, event: str, manifest: Json) -> None:
        with self._changed:
            self._note(self._read(manifest), exists=event != "DELETED")
            self._changed.notify_all()

    def _note(self, pod: Pod, *, exists: bool) -> None:
        existed = pod.name in self.pods
        is_worker = pod.role == labels.WORKER
        for index in (self.pods, self.workers[pod.cluster]) if is_worker else (self.pods,):
            if exists:
                index[pod.name] = pod
            else:
                index.pop(pod.name, None)
        if exists != existed:
            self.changes += 1
            if self._on_change:
                self._on_change(pod, exists)

    def _read(self, manifest: Json) -> Pod:
        name, own = manifest["metadata"]["name"], manifest["metadata"].get("labels", {})
        status = manifest.get("status", {})
        return Pod(
            name,
            manifest["metadata"]["namespace"],
            cluster=own.get(labels.CLUSTER) or own.get("ray.io/cluster", ""),
            role=own.get(labels.ROLE) or own.get("ray.io/node-type", ""),
            ip=status.get("podIP", ""),
            seen_at=self.pods[name].seen_at if name in self.pods else time.time(),
            is_ready=any(
                (each["type"], each["status"]) == ("Ready", "True")
                for each in status.get("conditions", [])
            ),
            running={
                each["name"]: each["containerID"].partition("://")[2]
                for each in status.get("containerStatuses", [])
                if "running" in each["state"] and "containerID" in each
            },
        )


@contextlib.contextmanager
def watching(
    kube: Kube, namespace: str | None, on_change: Callable[[Pod, bool], None] | None = None
) -> Iterator[PodLog]:
    log = PodLog(on_change)
    watcher = Watcher(kube, PODS, namespace, "", log.listed, log.changed)
    watcher.start()
    try:
        log.wait_for(lambda: log.is_listed, "the list of pods")
        yield log
    finally:
        watcher.stop()
