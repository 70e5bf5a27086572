"""The operator's process: our controllers on the runtime, with the real clock and clients."""

import asyncio
import gc
import logging
import resource
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache, partial
from typing import Any

from rayhelm.api import labels
from rayhelm.clients.kube import PODS, ApiError, Json, Kind, Kube
from rayhelm.clients.kube.membership import Membership
from rayhelm.operator.cluster.controller import ClusterController
from rayhelm.operator.run.controller import RunController
from rayhelm.operator.runtime.controller import Controller
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.health import Heartbeat
from rayhelm.operator.runtime.manager import Manager
from rayhelm.operator.runtime.replica import Replica
from rayhelm.operator.service.controller import ServiceController
from rayhelm.operator.shared.connections import RayConnections

log = logging.getLogger("rayhelm.operator")
_CRD_SECONDS = 15
# By default every few watch events start a collection, though what they make dies by itself.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


async def operate(
    kube: Kube,
    namespace: str | None,
    identity: str,
    release: str | None,
    heartbeat: Heartbeat,
    *,
    ray_services: bool = False,
    ray_runs: bool = False,
    replicas_lease: str | None = None,
) -> None:
    """Serve one namespace, or all, until SIGTERM or SIGINT. `identity` is NAMESPACE/POD."""
    # Each cluster takes a connection or two.
    with suppress(ValueError):
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    lease_labels = {labels.MANAGED_BY: labels.MANAGER}
    if release:
        lease_labels[labels.RELEASE] = release
    env, replica = Environment(kube), None
    clusters = ClusterController(env, namespace, RayConnections())
    services = ServiceController(clusters.connections) if ray_services else None
    runs = RunController(env, namespace, clusters.connections, release) if ray_runs else None
    if replicas_lease:
        home, _, pod = identity.partition("/")
        owners = cache(partial(_owners_of_pod, kube, home, pod))
        membership = Membership(kube, home, replicas_lease, identity, lease_labels, owners)
        replica = Replica(env, membership)
    running = asyncio.create_task(
        run_controllers(
            env, clusters, services, runs, namespace, identity, lease_labels, heartbeat, replica
        )
    )
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: running.cancelling() or running.cancel()
        )
    with suppress(asyncio.CancelledError):
        await running


async def run_controllers(
    env: Environment,
    clusters: ClusterController,
    services: ServiceController | None,
    runs: RunController | None,
    namespace: str | None,
    identity: str,
    lease_labels: dict[str, str],
    heartbeat: Heartbeat,
    replica: Replica | None = None,
) -> None:
    """Each has its own Lease, since whoever leads the clusters may have no further rights."""

    def manager(controller: Controller, beat: Heartbeat, lease: str) -> Manager:
        return Manager(env, controller, namespace, identity, lease_labels, beat, lease, replica)

    async def once_served(kind: Kind, run: Callable[[], Awaitable[None]]) -> None:
        await _until_served(env, kind, namespace)
        await run()

    def optional(controller: Controller, lease: str) -> Coroutine[Any, Any, None]:
        return once_served(
            controller.kind, lambda: manager(controller, heartbeat.part(), lease).run()
        )

    if replica:
        clusters.count_replicas = lambda: len(replica.membership.sharers)
    of_clusters = manager(clusters, heartbeat, labels.OPERATOR_LEASE)
    parts = [of_clusters.run(), clusters.run(of_clusters.is_gone)]
    if services:
        parts.append(optional(services, labels.SERVICES_LEASE))
    if runs:
        clusters.queues = runs.with_waiting
        parts += [optional(runs, labels.RUNS_LEASE), once_served(runs.kind, runs.history.run)]
    if replica:
        parts.append(replica.run())
    # A TaskGroup would cancel them in no fixed order, and a simulated run could not be replayed.
    tasks = [asyncio.create_task(each) for each in parts]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if replica:
            await replica.leave()
    for task in tasks:
        if not task.cancelled():
            task.result()


def _owners_of_pod(kube: Kube, namespace: str, name: str) -> list[Json]:
    """Its ReplicaSet, which outlasts the pod and goes with the release."""
    owners = (kube.get(PODS, namespace, name) or {}).get("metadata", {}).get("ownerReferences", [])
    return [{key: each[key] for key in ("apiVersion", "kind", "name", "uid")} for each in owners]


async def _until_served(env: Environment, kind: Kind, namespace: str | None) -> None:
    """Helm adds no CRD in an upgrade, and an operator without one still has the other kinds."""
    told = False
    while True:
        with suppress(ApiError):
            if await env.in_thread(partial(env.kube.has_kind, kind, namespace)):
                return
            if not told:
                told = True
                log.info("There is no CRD for %s. They are served once there is.", kind.resource)
        await asyncio.sleep(_CRD_SECONDS)
