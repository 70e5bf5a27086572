"""A STAND-IN for many heads' GCS: one gRPC server on a loopback port, with no Ray behind it.

A call's token is the name of its cluster. A node has the fields that Ray 2.61 gives it: 430 bytes.
"""

import contextlib
import hashlib
import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from rayhelm.gcs import RayNodeStatus
from rayhelm.gcs.messages import MESSAGES, SERVICE_OF
from rayhelm.gcs.state import HEAD_RESOURCE

ADDRESS = "127.0.0.1"
_DEAD_NODES_KEPT = 1000  # Ray's maximum_gcs_dead_node_cached_count
_AN_HOUR_MS = 3_600_000
_NODE_IP = "10.244.0.100"
_ACTIVITY = ["Resource: CPU currently in use.", "Busy workers on node."]


def _encoded(message: str, **fields: Any) -> bytes:
    return bytes(MESSAGES[message](**fields).SerializeToString())


def _embedded(number: int, message: bytes) -> bytes:
    """Protobuf's framing by hand, so that a reply is joined from bytes that were encoded once."""
    frame, length = bytearray([number << 3 | 2]), len(message)
    while length > 0x7F:
        frame.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes(frame) + bytes([length]) + message


_FREE_CPU = _encoded("NodeState", available_resources={"CPU": 1})
_BUSY = _encoded("NodeState", status=RayNodeStatus.RUNNING.value)
_DEAD = _encoded("NodeState", status=RayNodeStatus.DEAD.value)


class Head:
    """Each of `tasks` needs a worker. A worker has joined as soon as its pod exists."""

    def __init__(self) -> None:
        self.tasks = 0
        self._head = b""
        self._workers: dict[bytes, tuple[bytes, bytes]] = {}
        self._dead: deque[bytes] = deque(maxlen=_DEAD_NODES_KEPT)
        self._version = 0
        self._born = time.monotonic()

    def join(self, pod: str, type_name: str, *, is_head: bool) -> None:
        node_id = hashlib.sha224(pod.encode()).digest()
        identity = _encoded(
            "NodeState",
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
            "NodeState",
            total_resources=spare | own,
            available_resources=spare | own if is_head else spare,
            # Ray goes on listing these for a worker that has fallen idle.
            node_activity=[] if is_head else _ACTIVITY,
        )
        if is_head:
            self._head = identity + resources
        else:
            self._workers[node_id] = identity, identity + resources

    def forget_dead(self) -> None:
        self._dead.clear()

    def drain(self, request: bytes) -> bytes:
        if self.tasks:
            return _encoded("DrainNodeReply", rejection_reason_message="The node is busy.")
        if worker := self._workers.pop(
            MESSAGES["DrainNodeRequest"].FromString(request).node_id, None
        ):
            self._dead.append(_embedded(3, worker[0] + _DEAD))
        return _encoded("DrainNodeReply", is_accepted=True)

    def state(self, _: bytes) -> bytes:
        self._version += 1
        tasks, workers = self.tasks, list(self._workers.values())
        idle_ms = _AN_HOUR_MS + int(1000 * (time.monotonic() - self._born))
        idle = _encoded("NodeState", status=RayNodeStatus.IDLE.value, idle_duration_ms=idle_ms)
        activity = _BUSY if tasks else idle + _FREE_CPU
        waiting = {"request": {"resources_bundle": {"CPU": 1}}, "count": tasks - len(workers)}
        parts = [
            _encoded(
                "ClusterResourceState",
                cluster_resource_state_version=self._version,
                cluster_session_name="session_2000-01-01_00-00-00_000000_1",
                pending_resource_requests=[waiting] if tasks > len(workers) else [],
            ),
            _embedded(3, self._head + idle),
            *(_embedded(3, worker + activity) for _, worker in workers),
            *list(self._dead),
        ]
        return _embedded(1, b"".join(parts))


_VERSIONS = json.dumps({"ray_version": "2.61.0", "python_version": "3.11.0"}).encode()
_ANSWERS: dict[str, Callable[[Head, bytes], bytes]] = {
    "GetClusterResourceState": Head.state,
    "DrainNode": Head.drain,
    "InternalKVGet": lambda *_: _encoded("InternalKVGetReply", value=_VERSIONS),
}


@contextlib.contextmanager
def serving(heads: dict[str, Head]) -> Iterator[int]:
    """Answers for `heads`, and provides the port."""

    def handler(method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
        answer = _ANSWERS.get(method, lambda *_: b"")

        def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
            token = str(dict(context.invocation_metadata())["authorization"])
            return answer(heads[token.removeprefix("Bearer ")], request)

        return grpc.unary_unary_rpc_method_handler(handle)

    services = [
        grpc.method_handlers_generic_handler(service, {method: handler(method)})
        for method, service in SERVICE_OF.items()
    ]
    server = grpc.server(ThreadPoolExecutor(4), services)
    port = server.add_insecure_port(f"{ADDRESS}:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(grace=None).wait()
