"""The gRPC client for one head's GCS."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from rayhelm.clients.dashboard.model import RayJob
from rayhelm.clients.gcs import messages_pb2 as pb
from rayhelm.clients.gcs import raylet, reports, rpc
from rayhelm.clients.gcs.errors import GcsError, UnknownCall
from rayhelm.clients.gcs.kills import Kills, kills_by_node
from rayhelm.clients.gcs.listing import Listing
from rayhelm.clients.gcs.raylet import Owned
from rayhelm.clients.gcs.state import RayState, StateReader
from rayhelm.clients.gcs.use import SUPERVISOR_PREFIX, Use, use_of

TIMEOUT_SECONDS = 10.0
INTERNAL_NAMESPACE_PREFIX = "_ray_internal_"
# Listing actors takes the GCS a pass over all of them, so a burst of drains shares an answer.
_ACTOR_LIST_SECONDS = 0.25
# Less than a new driver takes to connect and have a task finished.
_NO_DRIVER_SECONDS = 0.1
_IN_USE_SECONDS, _CONNECTED_SECONDS = 5, 1
_ACTORS_LOOKED_AT = 50
# Where the Jobs API keeps its records. Reading them here costs the head far less than asking it.
_JOB_NAMESPACE, _JOB_KEY = b"job", b"_ray_internal_job_info_"
_SUPERVISORS = "SUPERVISOR_ACTOR_RAY_NAMESPACE"
_Actor = pb.ActorTableData
_STARTING = (_Actor.PENDING_CREATION, _Actor.RESTARTING)
_RUNNING = (*_STARTING, _Actor.ALIVE)
# The GCS filters by one state at a time. In this order an actor that moves on is still met.
_LIVING = (_Actor.DEPENDENCIES_UNREADY, *_STARTING, _Actor.ALIVE, _Actor.RESTARTING)


class _Registration(NamedTuple):
    raylet_address: str
    is_dead: bool
    was_drained: bool


class GcsClient:
    """Make it inside the event loop that will use it."""

    def __init__(
        self,
        address: str,
        token: str | None,
        timeout: float = TIMEOUT_SECONDS,
        identify: rpc.IdentitySource | None = None,
    ) -> None:
        self.address = address
        self._token = token
        self._identify = identify
        self._gcs = rpc.Connection("GCS", address, token, timeout, identify)
        self._reader = StateReader()
        self._report_version: int | None = None
        self._nodes = Listing(self._list_nodes)
        self._actor_hosts = Listing(self._list_hosts_of_starting_actors)
        self._actor_owners = Listing(self._count_actors_by_owner)
        self._drivers = Listing(self.running_jobs)
        self._submissions = Listing(self._list_submissions)
        self._some_actors = Listing(partial(self._list_actors, _RUNNING, limit=1))
        self._in_use_until = 0.0

    async def state(self) -> RayState:
        reply = await self._gcs.call(rpc.GET_STATE, pb.GetClusterResourceStateRequest())
        return self._reader.read(reply.cluster_resource_state)

    async def drain(self, node_id: str, message: str) -> str | None:
        """Ask a node to leave if Ray calls it idle. Return None if it will, else the reason."""
        request = pb.DrainNodeRequest(
            node_id=bytes.fromhex(node_id),
            reason=pb.DRAIN_NODE_REASON_IDLE_TERMINATION,
            reason_message=message,
        )
        reply = await self._gcs.call(rpc.DRAIN_NODE, request)
        return None if reply.is_accepted else reply.rejection_reason_message or "Ray refused"

    async def declare_dead(self, node_id: str, message: str) -> None:
        """Ray then retries the node's work at once. An older one has to find out by itself."""
        reason = pb.NodeDeathInfo.UNEXPECTED_TERMINATION
        death = pb.NodeDeathInfo(reason=reason, reason_message=message)
        request = pb.UnregisterNodeRequest(node_id=bytes.fromhex(node_id), node_death_info=death)
        with suppress(UnknownCall):
            await self._gcs.call(rpc.UNREGISTER_NODE, request)

    async def hosts_of_starting_actors(self) -> set[str]:
        """Until an actor without resources runs, Ray calls its node idle and would drain it."""
        return set(await self._actor_hosts.get(max_age=_ACTOR_LIST_SECONDS))

    async def drain_idle(self, node_id: str, message: str) -> str | None:
        """Do as `drain` does, unless an actor is starting on the node."""
        if node_id in await self.hosts_of_starting_actors():
            return "An actor is starting on the node."
        return await self.drain(node_id, message)

    async def owned_on(self, node_id: str) -> Owned:
        """Count the live objects and actors that the node's processes own. A drain ignores them.

        Raises `RayletUnreachable` if the raylet, or a process that it waits for, does not answer.
        """
        if await self._is_deserted():
            return Owned(0, 0)
        if not (address := await self._raylet_address(node_id)):
            return Owned(0, 0)
        counted = await raylet.count_references(address, self._token, self._identify)
        if not counted.actors:
            return counted
        return Owned(counted.objects, (await self._actor_owners.get())[node_id])

    async def was_drained(self, node_id: str) -> bool:
        """Say whether the node is dead, and died of an idle drain that it had accepted."""

        def shows_death(nodes: dict[str, _Registration]) -> bool:
            return node_id in nodes and nodes[node_id].is_dead

        nodes = await self._nodes.get(suffices=shows_death)
        return shows_death(nodes) and nodes[node_id].was_drained

    async def report(
        self,
        state: RayState,
        plan: reports.Verdict,
        starting: Iterable[reports.Starting],
        failures: Iterable[reports.Failure],
    ) -> None:
        """Send what `ray status` shows, and the demand that drivers are warned of."""
        if self._report_version is None:
            # Ray silently drops a report older than the one it holds, and says which only here.
            reply = await self._gcs.call(rpc.GET_STATUS, pb.GetClusterStatusRequest())
            self._report_version = reply.autoscaling_state.autoscaler_state_version
        # The clock keeps it above the reports of another replica that led in the meantime.
        now_ms = time.time_ns() // 10**6
        self._report_version = max(self._report_version, state.last_report_version, now_ms) + 1
        report = reports.autoscaling_state(state, plan.infeasible, starting, failures)
        report.autoscaler_state_version = self._report_version
        request = pb.ReportAutoscalingStateRequest(autoscaling_state=report)
        await self._gcs.call(rpc.REPORT_STATE, request)

    async def report_config(
        self, types: Sequence[reports.NodeGroup], max_workers: int | None
    ) -> None:
        """Tell Ray Data and Ray Train what the cluster can grow to, if this Ray listens."""
        head = next((node for node in (await self.state()).nodes if node.is_head), None)
        config = reports.cluster_config(types, max_workers, head)
        with suppress(UnknownCall):
            request = pb.ReportClusterConfigRequest(cluster_config=config)
            await self._gcs.call(rpc.REPORT_CONFIG, request)

    async def versions(self) -> tuple[str, str] | None:
        """Return the head's Ray and Python versions, or None until it has stored them."""
        request = pb.InternalKVGetRequest(key=b"CLUSTER_METADATA", namespace=b"cluster")
        reply = await self._gcs.call(rpc.GET_VALUE, request)
        try:
            metadata = json.loads(reply.value)
            return str(metadata["ray_version"]), str(metadata["python_version"])
        except (ValueError, KeyError, TypeError):
            return None

    async def running_jobs(self) -> int:
        """Count live drivers and Ray Client sessions, without Ray's own."""
        return (await self._count_jobs())[0]

    async def use(self, *, with_all_jobs: bool = False) -> Use:
        """Of many actors only the first are listed, as long as they show some use."""
        drivers, all_drivers = await self._count_jobs()
        replies = [await self._ask_for_actors(state, _ACTORS_LOOKED_AT) for state in _LIVING]
        actors = (actor for reply in replies for actor in reply.actor_table_data)
        use = use_of(drivers, actors, (all_drivers, replies[-1].total))
        is_cut = any(len(each.actor_table_data) >= _ACTORS_LOOKED_AT for each in replies)
        if is_cut and (with_all_jobs or not (use.jobs or use.drivers or use.actors)):
            return use_of(drivers, await self._list_actors(_LIVING), use.history)
        return use

    async def job_ids(self) -> list[str]:
        """Of all jobs that were submitted."""
        request = pb.InternalKVKeysRequest(prefix=_JOB_KEY, namespace=_JOB_NAMESPACE)
        reply = await self._gcs.call(rpc.GET_KEYS, request)
        self._check(reply.status, "submitted jobs")
        return [key.removeprefix(_JOB_KEY).decode() for key in reply.results]

    async def jobs(self, ids: Iterable[str]) -> list[RayJob]:
        """Those of them that Ray knows."""
        keys = [_JOB_KEY + each.encode() for each in ids]
        request = pb.InternalKVMultiGetRequest(keys=keys, namespace=_JOB_NAMESPACE)
        reply = await self._gcs.call(rpc.GET_VALUES, request)
        self._check(reply.status, "submitted jobs")
        found = ((x.key.removeprefix(_JOB_KEY).decode(), x.value) for x in reply.results)
        return [RayJob.of({**json.loads(value), "submission_id": each}) for each, value in found]

    async def cancel_job(self, job_id: str) -> None:
        """Fail a job that has not started, which the Jobs API cannot stop."""
        name = SUPERVISOR_PREFIX + job_id
        request = pb.GetNamedActorInfoRequest(name=name, ray_namespace=_SUPERVISORS)
        reply = await self._gcs.call(rpc.GET_NAMED_ACTOR, request)
        if actor := reply.actor_table_data.actor_id:
            kill = pb.KillActorViaGcsRequest(actor_id=actor, force_kill=True, no_restart=True)
            await self._gcs.call(rpc.KILL_ACTOR, kill)

    async def connected_jobs(self) -> set[str]:
        """Those whose entrypoint has connected to Ray, and so may have tasks."""
        jobs = await self._submissions.get(max_age=_CONNECTED_SECONDS)
        return set(filter(None, jobs.values()))

    async def jobs_on(self, node_id: str) -> Counter[str]:
        """The node's working processes by their job's id. Other drivers' have an empty one."""
        address = await self._raylet_address(node_id)
        drivers = await raylet.jobs_at_work(address, self._token, self._identify) if address else []
        jobs = await self._submissions.get(suffices=lambda known: known.keys() >= set(drivers))
        return Counter(job for each in drivers if (job := jobs.get(each)) is not None)

    async def kills(self) -> tuple[dict[str, Kills], int]:
        """By node, and how many bytes the GCS had to send: it keeps every process that has run."""
        reply = await self._gcs.call(rpc.GET_WORKERS, pb.GetAllWorkerInfoRequest())
        self._check(reply.status, "worker processes")
        return kills_by_node(reply.worker_table_data), reply.ByteSize()

    async def close(self) -> None:
        await self._gcs.close()

    async def _count_jobs(self) -> tuple[int, int]:
        """The users' that run, and all that there have been."""
        drivers = await self._list_drivers()
        return sum(not each.is_dead and not _is_rays_own(each) for each in drivers), len(drivers)

    async def _list_submissions(self) -> dict[bytes, str | None]:
        """Each driver's job. None for Ray's own, whose actors supervise the jobs."""
        return {
            x.job_id: None if _is_rays_own(x) else x.config.metadata.get("job_submission_id", "")
            for x in await self._list_drivers()
        }

    async def _list_drivers(self) -> Sequence[pb.JobTableData]:
        request = pb.GetAllJobInfoRequest(
            skip_submission_job_info_field=True, skip_is_running_tasks_field=True
        )
        reply = await self._gcs.call(rpc.GET_JOBS, request)
        self._check(reply.status, "jobs")
        return reply.job_info_list

    async def _raylet_address(self, node_id: str) -> str | None:
        node = (await self._nodes.get(suffices=lambda nodes: node_id in nodes)).get(node_id)
        # A dead node's address may be another node's by now.
        return None if node is None or node.is_dead else node.raylet_address

    async def _is_deserted(self) -> bool:
        """With no driver and no actor nothing is owned, which spares a connection to each node."""
        if time.monotonic() < self._in_use_until:
            return False
        # Older Ray asks every driver before it lists them, and a frozen one never answers.
        with suppress(GcsError, TimeoutError):
            async with asyncio.timeout(raylet.TIMEOUT_SECONDS):
                has_actor = await self._some_actors.get(max_age=_ACTOR_LIST_SECONDS)
                if not has_actor and not await self._drivers.get(max_age=_NO_DRIVER_SECONDS):
                    return True
        self._in_use_until = time.monotonic() + _IN_USE_SECONDS
        return False

    async def _list_nodes(self) -> dict[str, _Registration]:
        reply = await self._gcs.call(rpc.GET_NODES, pb.GetAllNodeInfoRequest())
        self._check(reply.status, "nodes")
        return {node.node_id.hex(): _registration(node) for node in reply.node_info_list}

    async def _list_hosts_of_starting_actors(self) -> set[str]:
        return {
            actor.address.node_id.hex()
            for actor in await self._list_actors(_STARTING)
            if not any(actor.required_resources.values())
        }

    async def _count_actors_by_owner(self) -> Counter[str]:
        owners = {
            actor.actor_id: actor.owner_address.node_id.hex()
            for actor in await self._list_actors(_LIVING)
            if not actor.is_detached
        }
        return Counter(owners.values())

    async def _list_actors(
        self, states: Iterable["_Actor.ActorState"], limit: int | None = None
    ) -> list[_Actor]:
        actors: list[_Actor] = []
        for state in states:
            actors += (await self._ask_for_actors(state, limit)).actor_table_data
        return actors

    async def _ask_for_actors(
        self, state: "_Actor.ActorState", limit: int | None
    ) -> pb.GetAllActorInfoReply:
        filters = pb.GetAllActorInfoRequest.Filters(state=state)
        request = pb.GetAllActorInfoRequest(limit=limit, filters=filters)
        reply = await self._gcs.call(rpc.GET_ACTORS, request)
        self._check(reply.status, "actors")
        return reply

    def _check(self, status: pb.GcsStatus, table: str) -> None:
        if status.code:
            raise GcsError(f"{self._gcs.place} cannot list {table}: {status.message}")


def _is_rays_own(driver: pb.JobTableData) -> bool:
    return driver.config.ray_namespace.startswith(INTERNAL_NAMESPACE_PREFIX)


def _registration(node: pb.GcsNodeInfo) -> _Registration:
    host = node.node_manager_address
    return _Registration(
        raylet_address=f"{f'[{host}]' if ':' in host else host}:{node.node_manager_port}",
        is_dead=node.state == pb.GcsNodeInfo.DEAD,
        was_drained=node.death_info.reason == pb.NodeDeathInfo.AUTOSCALER_DRAIN_IDLE,
    )
