"""The operator's process: watches RayClusters and hands each to its namespace's server."""

import asyncio
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from rayhelm.kube import RAYCLUSTERS, Json, Kube, Lease
from rayhelm.operator.api import Api
from rayhelm.operator.health import Pulse
from rayhelm.operator.namespace import NamespaceServer
from rayhelm.operator.right_of_way import RightOfWay
from rayhelm.operator.tenure import slim, watch_from_loop
from rayhelm.spec import labels

_API_THREADS = 32
# All clusters share this many polls a second, within these bounds for each.
_POLLS_PER_SECOND, _SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 200, 0.15, 3.0


class Operator:
    def __init__(self, kube: Kube, identity: str, release: str | None, pulse: Pulse) -> None:
        self._kube = kube
        self._identity = identity
        self._lease_labels = {labels.MANAGED_BY: labels.MANAGER}
        if release:
            self._lease_labels[labels.RELEASE] = release
        self._pulse = pulse
        self._pool = ThreadPoolExecutor(_API_THREADS, thread_name_prefix="api")
        self._way = RightOfWay()
        self._servers: dict[str, NamespaceServer] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._poll_seconds = _SHORTEST_POLL_SECONDS

    async def run(self, namespace: str | None) -> None:
        """Serve one namespace, or all, until SIGTERM or SIGINT."""
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        watcher = watch_from_loop(
            self._kube, RAYCLUSTERS, namespace, slim, self._on_list, self._on_event
        )
        heart = asyncio.create_task(self._beat())
        await stop.wait()
        watcher.stop()
        for task in (heart, *self._tasks):
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _beat(self) -> None:
        while True:
            tenures = [server.tenure for server in self._servers.values() if server.tenure]
            reconcilers = [each for tenure in tenures for each in tenure.reconcilers]
            share = len(reconcilers) / _POLLS_PER_SECOND
            self._poll_seconds = min(max(share, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS)
            busy = (each.busy_since for each in reconcilers if each.busy_since is not None)
            self._pulse.beat(oldest_step=min(busy, default=time.monotonic()))
            await asyncio.sleep(1)

    def _on_list(self, resources: list[Json]) -> None:
        listed = {resource["metadata"]["uid"] for resource in resources}
        for resource in resources:
            self._on_event(True, resource)
        for server in self._servers.values():
            for uid in server.resources.keys() - listed:
                server.set(uid, None)

    def _on_event(self, exists: bool, resource: Json) -> None:
        metadata = resource["metadata"]
        namespace = metadata["namespace"]
        # Pods made for a cluster that is being deleted would hold up a foreground deletion.
        is_live = exists and "deletionTimestamp" not in metadata
        if is_live and namespace not in self._servers:
            self._start(namespace)
        if server := self._servers.get(namespace):
            server.set(metadata["uid"], resource if is_live else None)

    def _start(self, namespace: str) -> None:
        kube = self._kube
        lease = Lease(kube, namespace, labels.OPERATOR_LEASE, self._identity, self._lease_labels)
        api = Api(kube, self._pool, lease, self._way)
        server = NamespaceServer(api, lease, namespace, lambda: self._poll_seconds)
        self._servers[namespace] = server

        async def serve() -> None:
            try:
                await server.run()
            except Exception:
                self._pulse.fail()
                raise
            finally:
                del self._servers[namespace]

        task = asyncio.create_task(serve())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
