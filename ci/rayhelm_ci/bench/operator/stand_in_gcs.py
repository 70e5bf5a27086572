"""A STAND-IN for many heads' GCS, raylets and dashboards, on loopback and with no Ray behind it.

A call's token is the name of its cluster. A node has the fields that Ray 2.61 gives it: 430 bytes.
Its processes own nothing. The dashboard only holds connections open.
"""

import contextlib
import hashlib
import json
import socket
import socketserver
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import Message

from rayhelm.clients.gcs import messages_pb2 as pb
from rayhelm.clients.gcs import rpc
from rayhelm.clients.gcs.state import HEAD_RESOURCE

ADDRESS = "127.0.0.1"
_DEAD_NODES_KEPT = 1000  # Ray's maximum_gcs_dead_node_cached_count
_AN_HOUR_MS = 3_600_000
_RAYLET_SECONDS = 0.014  # The slowest GetNodeStats that was seen on an idle node.
_NODE_IP = "10.244.0.100"
_ACTIVITY = ["Resource: CPU currently in use.", "Busy workers on node."]


def _encoded(message: type[Message], **fields: Any) -> bytes:
    return message(**fields).SerializeToString()


def _embedded(number: int, message: bytes) -> bytes:
    """Protobuf's framing by hand, so that a reply is joined from bytes that were encoded once."""
    frame, length = bytearray([number << 3 | 2]), len(message)
    while length > 0x7F:
        frame.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes(frame) + bytes([length]) + message


_FREE_CPU = _encoded(pb.NodeState, available_resources={"CPU": 1})
_BUSY = _encoded(pb.NodeState, status=pb.RUNNING)
_DEAD = _encoded(pb.NodeState, status=pb.DEAD)
_DRAINED = _encoded(
    pb.GcsNodeInfo,
    state=pb.GcsNodeInfo.DEAD,
    death_info={"reason": pb.NodeDeathInfo.AUTOSCALER_DRAIN_IDLE},
)
# As long as the paths, labels and resources in a real registration, which rayhelm skips.
_UNREAD_FIELDS = _embedded(3, bytes(700))


class Head:
    """Each of `tasks` needs a worker. A worker has joined as soon as its pod exists."""

    def __init__(self) -> None:
        self.tasks = 0
        self.driver_stays = False
        """Otherwise the job ends with its tasks."""
        self._head = self._head_id = b""
        self._workers: dict[bytes, tuple[bytes, bytes]] = {}
        self._dead: deque[tuple[bytes, bytes]] = deque(maxlen=_DEAD_NODES_KEPT)
        self._version = 0
        self._born = time.monotonic()
        self.polled_at = 0.0

    @property
    def has_joined(self) -> bool:
        return bool(self._head)

    def join(self, pod: str, type_name: str, *, is_head: bool) -> None:
        node_id = hashlib.sha224(pod.encode()).digest()
        identity = _encoded(
            pb.NodeState,
            node_id=node_id,
            instance_id=pod,
            ray_node_type_name=type_name,
            node_ip_address=_NODE_IP,
            node_state_version=1,
            labels={"ray.io/node-id": node_id.hex(), "ray.io/node-group": type_name},
        )
        spare = {"memory": 2**30 * 0.7, "object_store_memory": 2**28, f"node:{_NODE_IP}": 1}
        own = {HEAD_RESOURCE: 1} if is_head else {"CPU": 1}
        resources = _encoded(
            pb.NodeState,
            total_resources=spare | own,
            available_resources=spare | own if is_head else spare,
            # Ray goes on listing these for a worker that has fallen idle.
            node_activity=[] if is_head else _ACTIVITY,
        )
        if is_head:
            self._head, self._head_id = identity + resources, node_id
        else:
            self._workers[node_id] = identity, identity + resources

    def forget_dead(self) -> None:
        self._dead.clear()

    def drain(self, request: bytes) -> bytes:
        if self.tasks:
            return _encoded(pb.DrainNodeReply, rejection_reason_message="The node is busy.")
        node_id = pb.DrainNodeRequest.FromString(request).node_id
        if worker := self._workers.pop(node_id, None):
            self._dead.append((node_id, _embedded(3, worker[0] + _DEAD)))
        return _encoded(pb.DrainNodeReply, is_accepted=True)

    def jobs(self, _: bytes) -> bytes:
        running = [pb.JobTableData()] if self.tasks or self.driver_stays else []
        return _encoded(pb.GetAllJobInfoReply, job_info_list=running)

    def registrations(self, raylet_port: int) -> bytes:
        raylet = _UNREAD_FIELDS + _encoded(
            pb.GcsNodeInfo, node_manager_address=ADDRESS, node_manager_port=raylet_port
        )
        nodes = dict.fromkeys([self._head_id, *self._workers], raylet)
        nodes |= {node_id: raylet + _DRAINED for node_id, _ in list(self._dead)}
        return b"".join(_embedded(2, _embedded(1, key) + rest) for key, rest in nodes.items())

    def state(self, _: bytes) -> bytes:
        self._version += 1
        self.polled_at = time.monotonic()
        tasks, workers = self.tasks, list(self._workers.values())
        idle_ms = _AN_HOUR_MS + int(1000 * (time.monotonic() - self._born))
        idle = _encoded(pb.NodeState, status=pb.IDLE, idle_duration_ms=idle_ms)
        activity = _BUSY if tasks else idle + _FREE_CPU
        waiting = {"request": {"resources_bundle": {"CPU": 1}}, "count": tasks - len(workers)}
        parts = [
            _encoded(
                pb.ClusterResourceState,
                cluster_resource_state_version=self._version,
                cluster_session_name="session_2000-01-01_00-00-00_000000_1",
                pending_resource_requests=[waiting] if tasks > len(workers) else [],
            ),
            _embedded(3, self._head + idle),
            *(_embedded(3, worker + activity) for _, worker in workers),
            *(entry for _, entry in list(self._dead)),
        ]
        return _embedded(1, b"".join(parts))


_VERSIONS = json.dumps({"ray_version": "2.61.0", "python_version": "3.11.0"}).encode()
_IDLE_PROCESS = _encoded(pb.CoreWorkerStats, worker_id=bytes(28))
Answers = dict[rpc.Method[Any, Any], Callable[[Head, bytes], bytes]]


def _node_stats(*_: object) -> bytes:
    time.sleep(_RAYLET_SECONDS)
    return _encoded(pb.GetNodeStatsReply, core_workers_stats=[_IDLE_PROCESS])


def _gcs_answers(raylet_port: int) -> Answers:
    empty = (rpc.GET_STATUS, rpc.REPORT_STATE, rpc.REPORT_CONFIG, rpc.GET_ACTORS, rpc.GET_KEYS)
    return {
        **dict.fromkeys(empty, lambda *_: b""),
        rpc.GET_STATE: Head.state,
        rpc.DRAIN_NODE: Head.drain,
        rpc.GET_JOBS: Head.jobs,
        rpc.GET_NODES: lambda head, _: head.registrations(raylet_port),
        rpc.GET_VALUE: lambda *_: _encoded(pb.InternalKVGetReply, value=_VERSIONS),
    }


class Ports(NamedTuple):
    gcs: int
    dashboard: int


@contextlib.contextmanager
def serving(heads: dict[str, Head]) -> Iterator[Ports]:
    """Answers for `heads`, and provides the ports that their specs must name."""
    with (
        _grpc_server(heads, {rpc.GET_NODE_STATS: _node_stats}, threads=32) as raylet_port,
        _grpc_server(heads, _gcs_answers(raylet_port), threads=4) as gcs_port,
        _Dashboard((ADDRESS, 0), _HoldOpen) as dashboard,
    ):
        threading.Thread(target=dashboard.serve_forever, daemon=True).start()
        try:
            yield Ports(gcs_port, dashboard.server_address[1])
        finally:
            dashboard.shutdown()


class _Dashboard(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN


class _HoldOpen(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        with contextlib.suppress(OSError):
            self.request.recv(1)


@contextlib.contextmanager
def _grpc_server(heads: dict[str, Head], answers: Answers, threads: int) -> Iterator[int]:
    def handler(answer: Callable[[Head, bytes], bytes]) -> "grpc.RpcMethodHandler[bytes, bytes]":
        def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
            token = str(dict(context.invocation_metadata())["authorization"])
            return answer(heads[token.removeprefix("Bearer ")], request)

        return grpc.unary_unary_rpc_method_handler(handle)

    services = [
        grpc.method_handlers_generic_handler(method.service, {method.name: handler(answer)})
        for method, answer in answers.items()
    ]
    server = grpc.server(ThreadPoolExecutor(threads), services)
    port = server.add_insecure_port(f"{ADDRESS}:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(grace=None).wait()
