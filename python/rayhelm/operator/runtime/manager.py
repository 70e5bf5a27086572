"""Runs a controller: one watch for each kind, and a server for each namespace in use."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from rayhelm.api import labels
from rayhelm.clients.kube import ApiError
from rayhelm.clients.kube.lease import Lease
from rayhelm.clients.kube.membership import MemberLease
from rayhelm.operator.runtime import metrics
from rayhelm.operator.runtime.controller import Controller
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.health import Heartbeat
from rayhelm.operator.runtime.informer import Informer
from rayhelm.operator.runtime.leadership import LEASE_SECONDS, Leadership
from rayhelm.operator.runtime.namespace import BLIND_SECONDS, NamespaceServer, Shared
from rayhelm.operator.runtime.replica import Replica
from rayhelm.operator.runtime.thread_pools import ThreadPools

log = logging.getLogger("rayhelm.operator")
_REFUSED_SECONDS = 30
# Within the pod's grace period. With calls still out after that, a lease is left to expire.
_WIND_DOWN_SECONDS = 7


class Manager:
    def __init__(
        self,
        env: Environment,
        controller: Controller,
        scope: str | None,
        identity: str,
        lease_labels: Mapping[str, str],
        heartbeat: Heartbeat,
        lease_name: str = labels.OPERATOR_LEASE,
        replica: Replica | None = None,
    ) -> None:
        """`scope` is the one namespace to serve, or None for all. A `replica` serves its share."""
        self._replica = replica
        self._env = env
        self._identity = identity
        self._lease_name, self._lease_labels = lease_name, lease_labels
        self._heartbeat = heartbeat
        self._servers: dict[str, tuple[NamespaceServer, asyncio.Task[None]]] = {}
        self._is_stopping = False
        self._crash: str | None = None
        informers = {
            each: Informer(env, each, scope, self._on_change) for each in controller.watches
        }
        self._subjects = [each for each in informers.values() if each.watch.needs_loop]
        self._shared = Shared(env, ThreadPools(env), controller, informers)

    async def run(self) -> None:
        """Serve until cancelled, and then give the leases up."""
        metrics.UP.set(1)
        if self._replica:
            self._replica.listeners.append(self._on_shares)
            self._replica.may_act.add(self)
        # The other watches start with the first term, so a standby holds little.
        for informer in self._subjects:
            informer.start()
        try:
            while True:
                self._beat()
                await asyncio.sleep(1)
        finally:
            self._is_stopping = True
            tasks = [task for _, task in self._servers.values()]
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(_WIND_DOWN_SECONDS):
                    await asyncio.gather(*tasks, return_exceptions=True)
                if self._replica:
                    self._replica.may_act.remove(self)
            for informer in self._shared.informers:
                informer.stop()

    def is_gone(self, uid: str) -> bool:
        """Whether that object was deleted, as far as the cache knows."""
        return all(each.has_listed and not each.owned_by(uid) for each in self._subjects)

    def _beat(self) -> None:
        now, servers = self._env.monotonic(), [server for server, _ in self._servers.values()]
        if any(informer.error for informer in self._shared.informers):
            for server in servers:
                server.check_watches()
        # Whatever else is wrong, or a replica that cannot list would keep its share.
        of_replica = self._check_membership(self._replica, servers, now) if self._replica else None
        trouble = self._crash or self._blindness(servers, now) or of_replica
        steps = (loop.busy_since for server in servers for loop in server.loops.values())
        oldest = min((since for since in steps if since is not None), default=now)
        self._heartbeat.beat(oldest, trouble)

    def _check_membership(
        self, replica: Replica, servers: list[NamespaceServer], now: float
    ) -> str | None:
        for server in servers:
            if term := server.leadership.term:
                term.check()
        failing = (each.failing_since for each in self._shared.informers if each.error)
        if now - min(failing, default=now) <= BLIND_SECONDS:
            replica.unfit.discard(self)
            return replica.trouble
        replica.unfit.add(self)
        is_refused = any(map(_is_refused, self._shared.informers))
        return "it cannot list what it needs" if is_refused else None

    def _blindness(self, servers: list[NamespaceServer], now: float) -> str | None:
        refused = filter(_is_refused, self._subjects)
        if any(now - each.failing_since > _REFUSED_SECONDS for each in refused):
            return "it may not list what it is to serve"
        if any(each.blind for each in servers) and not any(each.is_serving for each in servers):
            return "it cannot list what it needs"
        return None

    def _on_change(self, namespace: str, key: str) -> None:
        keys = self._shared.keys.setdefault(namespace, {})
        if any(each.needs_loop(key) for each in self._subjects):
            keys[key] = None
        elif key in keys:
            del keys[key]
            self._shared.controller.forget(key)
        if not keys:
            del self._shared.keys[namespace]
        if served := self._servers.get(namespace):
            served[0].sync(key)
        if bool(served) != bool(keys):
            self._start_or_stop(namespace)

    def _on_shares(self) -> None:
        for namespace in self._shared.keys:
            self._start_or_stop(namespace)

    def _start_or_stop(self, namespace: str) -> None:
        is_ours = self._replica is None or self._replica.membership.has_share_in(namespace)
        is_used = is_ours and namespace in self._shared.keys
        if served := self._servers.get(namespace):
            if not is_used and not served[1].cancelling():
                served[1].cancel()
        elif is_used and not self._is_stopping:
            server = NamespaceServer(self._shared, namespace, self._leadership(namespace))
            task = asyncio.create_task(server.run())
            task.add_done_callback(partial(self._on_ended, namespace))
            self._servers[namespace] = server, task

    def _on_ended(self, namespace: str, task: asyncio.Task[None]) -> None:
        del self._servers[namespace]
        if task.cancelled():
            # An object may have come while the lease was given up.
            self._start_or_stop(namespace)
        else:
            log.error("Cannot serve the namespace %s", namespace, exc_info=task.exception())
            self._crash = "a namespace is no longer served"

    def _leadership(self, namespace: str) -> Leadership:
        env, replica = self._env, self._replica
        place = env.kube, namespace, self._lease_name
        lease = (
            MemberLease(*place, replica.membership, LEASE_SECONDS)
            if replica
            else Lease(*place, self._identity, self._lease_labels, LEASE_SECONDS, env.monotonic)
        )
        pool = self._shared.pools.leases
        return Leadership(env, pool, lease, namespace, replica, self._count_leases)

    def _count_leases(self) -> int:
        return len(self._shared.keys)


def _is_refused(informer: Informer[Any]) -> bool:
    return isinstance(informer.error, ApiError) and informer.error.status == 403
