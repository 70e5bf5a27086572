"""Serves one namespace for as long as we hold its lease. Each tenure starts from a fresh list."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

from rayhelm.kube import PODS, RAYCLUSTERS, SERVICES, Json, Kind, Kube, Watcher
from rayhelm.operator import metrics
from rayhelm.operator.api import Api
from rayhelm.operator.decision.pod import Pod, owner_uid, read_pod
from rayhelm.operator.pod_cache import PodCache
from rayhelm.operator.reconciler import Reconciler
from rayhelm.operator.tokens import Tokens
from rayhelm.spec import labels

T = TypeVar("T")


def watch_from_loop(
    kube: Kube,
    kind: Kind,
    namespace: str | None,
    read: Callable[[Json], T],
    on_list: Callable[[list[T]], None],
    on_event: Callable[[bool, T], None],
) -> Watcher:
    """Read objects in the watcher's thread, and hand them to the event loop."""
    loop = asyncio.get_running_loop()

    def listed(objects: Iterator[Json]) -> None:
        loop.call_soon_threadsafe(on_list, [read(each) for each in objects])

    def changed(event: str, obj: Json) -> None:
        loop.call_soon_threadsafe(on_event, event != "DELETED", read(obj))

    selector = "" if kind is RAYCLUSTERS else labels.CLUSTER
    watcher = Watcher(kube, kind, namespace, selector, listed, changed)
    watcher.start()
    return watcher


def slim(obj: Json) -> Json:
    obj["metadata"].pop("managedFields", None)
    return obj


class Tenure:
    def __init__(
        self,
        api: Api,
        namespace: str,
        resources: dict[str, Json],
        tokens: dict[str, Tokens],
        poll_interval: Callable[[], float],
    ) -> None:
        self._api = api
        self._resources = resources
        self._tokens = tokens
        self._poll_interval = poll_interval
        self._caches: defaultdict[str, PodCache] = defaultdict(PodCache)
        self._pod_owners: dict[str, str] = {}
        self._services: dict[str, Json] = {}
        self._unlisted = {PODS, SERVICES}
        self._running: dict[str, tuple[Reconciler, asyncio.Task[None]]] = {}
        self._is_over = False
        kube = api.kube
        self._watchers = [
            watch_from_loop(kube, PODS, namespace, read_pod, self._on_pods, self._on_pod),
            watch_from_loop(kube, SERVICES, namespace, slim, self._on_services, self._on_service),
        ]

    @property
    def reconcilers(self) -> list[Reconciler]:
        return [reconciler for reconciler, _ in self._running.values()]

    def sync(self, uid: str) -> None:
        """Start, wake or stop a cluster's loop after a change to its RayCluster."""
        resource = None if self._is_over else self._resources.get(uid)
        if resource is None:
            if uid in self._running:
                reconciler, task = self._running.pop(uid)
                task.cancel()
                metrics.forget(reconciler.owner)
            self._caches.pop(uid, None)
        elif uid in self._running:
            reconciler, _ = self._running[uid]
            before, reconciler.resource = reconciler.resource["metadata"], resource
            # Not for the echo of its own status.
            if any(before.get(k) != resource["metadata"].get(k) for k in ("generation", "labels")):
                reconciler.wake()
        elif not self._unlisted:
            tokens = self._tokens.setdefault(uid, Tokens())
            reconciler = Reconciler(
                self._api, resource, self._caches[uid], self._services, tokens, self._poll_interval
            )
            self._running[uid] = reconciler, asyncio.create_task(reconciler.run())

    def end(self) -> None:
        self._is_over = True
        for watcher in self._watchers:
            watcher.stop()
        for uid in list(self._running):
            self.sync(uid)

    def _wake(self, uid: str) -> None:
        if uid in self._running:
            self._running[uid][0].wake()

    def _listed(self, kind: Kind) -> None:
        self._unlisted.discard(kind)
        for uid in list(self._resources):
            self.sync(uid)
            self._wake(uid)

    def _on_pods(self, pods: list[Pod]) -> None:
        by_owner: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            if pod.owner_uid:
                by_owner[pod.owner_uid].append(pod)
        self._pod_owners = {pod.name: pod.owner_uid for pod in pods if pod.owner_uid}
        for uid in by_owner.keys() | self._caches.keys():
            self._caches[uid].listed(by_owner[uid])
        self._listed(PODS)

    def _on_pod(self, exists: bool, pod: Pod) -> None:
        """Only the owner reference makes a pod ours. Anyone can copy a label."""
        owner = pod.owner_uid if exists else ""
        before = self._pod_owners.pop(pod.name, pod.owner_uid)
        if before != owner and before in self._caches:
            self._caches[before].gone(pod.name)
            self._wake(before)
            if before not in self._resources and not self._caches[before].pods():
                del self._caches[before]
        if owner:
            self._pod_owners[pod.name] = owner
            self._caches[owner].watched(pod)
            self._wake(owner)

    def _on_services(self, services: list[Json]) -> None:
        self._services.clear()
        self._services.update({each["metadata"]["name"]: each for each in services})
        self._listed(SERVICES)

    def _on_service(self, exists: bool, service: Json) -> None:
        name = service["metadata"]["name"]
        before = self._services.pop(name, service)
        if exists:
            self._services[name] = service
        self._wake(owner_uid(before))
