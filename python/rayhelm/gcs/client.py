"""The gRPC client for one head's GCS."""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence
from typing import Any

import grpc

from rayhelm.gcs import reports
from rayhelm.gcs.messages import (
    ACTOR_PENDING_CREATION,
    ACTOR_RESTARTING,
    DRAIN_NODE_REASON_IDLE_TERMINATION,
    MESSAGES,
    SERVICE_OF,
)
from rayhelm.gcs.state import RayState, StateReader
from rayhelm.planner import NodeType, Plan

TIMEOUT_SECONDS = 10.0
INTERNAL_NAMESPACE_PREFIX = "_ray_internal_"
# Listing actors takes the GCS a pass over all of them, so a burst of drains shares an answer.
_ACTOR_LIST_SECONDS = 0.25
_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.min_reconnect_backoff_ms", 1000),  # gRPC uses this one as the time to connect.
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", 256 * 2**20),
    # A new head at an old address must not inherit the old connection's back-off.
    ("grpc.use_local_subchannel_pool", 1),
)


class GcsError(Exception):
    """The GCS did not answer, or answered with a fault."""


class GcsTokenRefused(GcsError):
    """The GCS wants another token, or none."""


class _UnknownCall(GcsError):
    """This Ray is older than the call."""


class GcsClient:
    """Make it inside the event loop that will use it."""

    def __init__(self, address: str, token: str | None, timeout: float = TIMEOUT_SECONDS) -> None:
        self.address = address
        self._timeout = timeout
        self._metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._channel = grpc.aio.insecure_channel(address, options=_CHANNEL_OPTIONS)
        self._methods: dict[str, Any] = {}
        self._reader = StateReader()
        self._report_version: int | None = None
        self._actor_hosts: set[str] = set()
        self._actor_hosts_expire = 0.0
        self._listing_actors = asyncio.Lock()

    async def state(self) -> RayState:
        reply = await self._call("GetClusterResourceState")
        return self._reader.read(reply.cluster_resource_state)

    async def drain_idle(self, node_id: str, message: str) -> str | None:
        """Ask a node to leave if it is idle. Return None if it will, else the reason."""
        if node_id in await self._hosts_of_starting_actors():
            return "An actor is starting on the node."
        reply = await self._call(
            "DrainNode",
            node_id=bytes.fromhex(node_id),
            reason=DRAIN_NODE_REASON_IDLE_TERMINATION,
            reason_message=message,
        )
        return None if reply.is_accepted else reply.rejection_reason_message or "Ray refused"

    async def report(
        self,
        state: RayState,
        plan: Plan,
        starting: Iterable[reports.Starting],
        failures: Iterable[reports.Failure],
    ) -> None:
        """Send what `ray status` shows, and the demand that drivers are warned of."""
        if self._report_version is None:
            # Ray silently drops a report older than the one it holds, and says which only here.
            reply = await self._call("GetClusterStatus")
            self._report_version = int(reply.autoscaling_state.autoscaler_state_version)
        # The clock keeps it above the reports of another replica that led in the meantime.
        now_ms = time.time_ns() // 10**6
        self._report_version = max(self._report_version, state.last_report_version, now_ms) + 1
        fields = reports.autoscaling_state(state, plan, starting, failures)
        fields["autoscaler_state_version"] = self._report_version
        await self._call("ReportAutoscalingState", autoscaling_state=fields)

    async def report_config(self, types: Sequence[NodeType], max_workers: int | None) -> None:
        """Tell Ray Data and Ray Train what the cluster can grow to, if this Ray listens."""
        head = next((node for node in (await self.state()).nodes if node.is_head), None)
        config = reports.cluster_config(types, max_workers, head)
        try:
            await self._call("ReportClusterConfig", cluster_config=config)
        except _UnknownCall:
            return

    async def versions(self) -> tuple[str, str] | None:
        """Return the head's Ray and Python versions, or None until it has stored them."""
        reply = await self._call("InternalKVGet", key=b"CLUSTER_METADATA", namespace=b"cluster")
        try:
            metadata = json.loads(reply.value)
            return str(metadata["ray_version"]), str(metadata["python_version"])
        except (ValueError, KeyError, TypeError):
            return None

    async def running_jobs(self) -> int:
        """Count live drivers and Ray Client sessions, without Ray's own."""
        reply = await self._call(
            "GetAllJobInfo", skip_submission_job_info_field=True, skip_is_running_tasks_field=True
        )
        if reply.status.code:
            raise GcsError(f"the GCS at {self.address} cannot list jobs: {reply.status.message}")
        return sum(
            not job.is_dead and not job.config.ray_namespace.startswith(INTERNAL_NAMESPACE_PREFIX)
            for job in reply.job_info_list
        )

    async def close(self) -> None:
        await self._channel.close()

    async def _hosts_of_starting_actors(self) -> set[str]:
        """Until an actor without resources runs, Ray calls its node idle and would drain it."""
        async with self._listing_actors:
            if time.monotonic() >= self._actor_hosts_expire:
                replies = [
                    await self._call("GetAllActorInfo", filters={"state": state})
                    for state in (ACTOR_PENDING_CREATION, ACTOR_RESTARTING)
                ]
                self._actor_hosts = {
                    actor.address.node_id.hex()
                    for reply in replies
                    for actor in reply.actor_table_data
                    if not any(actor.required_resources.values())
                }
                self._actor_hosts_expire = time.monotonic() + _ACTOR_LIST_SECONDS
            return self._actor_hosts

    async def _call(self, name: str, **fields: Any) -> Any:
        if name not in self._methods:
            self._methods[name] = self._channel.unary_unary(
                f"/{SERVICE_OF[name]}/{name}",
                request_serializer=MESSAGES[f"{name}Request"].SerializeToString,
                response_deserializer=MESSAGES[f"{name}Reply"].FromString,
            )
        request = MESSAGES[f"{name}Request"](**fields)
        try:
            reply = await self._methods[name](
                request, timeout=self._timeout, metadata=self._metadata
            )
        except grpc.aio.AioRpcError as error:
            raise self._explain(name, error) from None
        except grpc.aio.UsageError:
            raise GcsError(f"the connection to the GCS at {self.address} is closed") from None
        if reply is None:  # gRPC's answer to bytes that do not parse.
            raise GcsError(f"the GCS at {self.address} sent an unreadable reply to {name}")
        return reply

    def _explain(self, name: str, error: grpc.aio.AioRpcError) -> GcsError:
        # Only the code is passed on where the server might echo the token.
        code, place = error.code(), f"the GCS at {self.address}"
        if code in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
            refusal = "refused the token" if self._metadata else "wants a token"
            return GcsTokenRefused(f"{place} {refusal}")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return _UnknownCall(f"{place} has no {name}: its Ray is too old")
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return GcsError(f"{place} did not answer {name} in {self._timeout:g} s")
        return GcsError(f"{place} failed {name}: {error.details() or code.name}")
