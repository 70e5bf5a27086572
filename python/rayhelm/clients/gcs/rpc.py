"""Ray's gRPC methods, and a connection that calls them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import grpc
from google.protobuf.message import Message

from rayhelm.clients.gcs import messages_pb2 as pb
from rayhelm.clients.gcs.errors import GcsError, GcsTokenRefused, UnknownCall

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)


@dataclass(frozen=True)
class Method(Generic[Request, Reply]):
    service: str
    request: type[Request]
    reply: type[Reply]

    @property
    def name(self) -> str:
        return self.request.__name__.removesuffix("Request")


_AUTOSCALER = "ray.rpc.autoscaler.AutoscalerStateService"
GET_STATE = Method(_AUTOSCALER, pb.GetClusterResourceStateRequest, pb.GetClusterResourceStateReply)
GET_STATUS = Method(_AUTOSCALER, pb.GetClusterStatusRequest, pb.GetClusterStatusReply)
REPORT_STATE = Method(_AUTOSCALER, pb.ReportAutoscalingStateRequest, pb.ReportAutoscalingStateReply)
REPORT_CONFIG = Method(_AUTOSCALER, pb.ReportClusterConfigRequest, pb.ReportClusterConfigReply)
DRAIN_NODE = Method(_AUTOSCALER, pb.DrainNodeRequest, pb.DrainNodeReply)
_STORE, _ACTORS = "ray.rpc.InternalKVGcsService", "ray.rpc.ActorInfoGcsService"
GET_VALUE = Method(_STORE, pb.InternalKVGetRequest, pb.InternalKVGetReply)
GET_VALUES = Method(_STORE, pb.InternalKVMultiGetRequest, pb.InternalKVMultiGetReply)
GET_KEYS = Method(_STORE, pb.InternalKVKeysRequest, pb.InternalKVKeysReply)
GET_JOBS = Method("ray.rpc.JobInfoGcsService", pb.GetAllJobInfoRequest, pb.GetAllJobInfoReply)
GET_ACTORS = Method(_ACTORS, pb.GetAllActorInfoRequest, pb.GetAllActorInfoReply)
GET_NAMED_ACTOR = Method(_ACTORS, pb.GetNamedActorInfoRequest, pb.GetNamedActorInfoReply)
KILL_ACTOR = Method(_ACTORS, pb.KillActorViaGcsRequest, pb.KillActorViaGcsReply)
_NODES = "ray.rpc.NodeInfoGcsService"
GET_NODES = Method(_NODES, pb.GetAllNodeInfoRequest, pb.GetAllNodeInfoReply)
UNREGISTER_NODE = Method(_NODES, pb.UnregisterNodeRequest, pb.UnregisterNodeReply)
GET_WORKERS = Method(
    "ray.rpc.WorkerInfoGcsService", pb.GetAllWorkerInfoRequest, pb.GetAllWorkerInfoReply
)
GET_NODE_STATS = Method("ray.rpc.NodeManagerService", pb.GetNodeStatsRequest, pb.GetNodeStatsReply)

_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.min_reconnect_backoff_ms", 1000),  # gRPC uses this one as the time to connect.
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", 256 * 2**20),
    # A new head at an old address must not inherit the old connection's back-off.
    ("grpc.use_local_subchannel_pool", 1),
)


class Identity(NamedTuple):
    """For TLS, in PEM."""

    trusted: bytes
    certificate: bytes
    key: bytes


IdentitySource = Callable[[], Awaitable[Identity]]


class Connection:
    """A channel to one of Ray's servers. `server` is what errors call it."""

    def __init__(
        self,
        server: str,
        address: str,
        token: str | None,
        timeout: float,
        identify: IdentitySource | None = None,
    ) -> None:
        self._address, self._identify = address, identify
        self.place = f"the {server} at {address}"
        self._timeout = timeout
        self._metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._channel: grpc.aio.Channel | None = None
        self._is_closed = False

    async def call(self, method: Method[Request, Reply], request: Request) -> Reply:
        try:
            send = (await self._open()).unary_unary(
                f"/{method.service}/{method.name}",
                request_serializer=method.request.SerializeToString,
                response_deserializer=method.reply.FromString,
            )
            reply: Reply | None = await send(
                request, timeout=self._timeout, metadata=self._metadata
            )
        except grpc.aio.AioRpcError as error:
            raise self._explain(method.name, error) from None
        except grpc.aio.UsageError:
            raise GcsError(f"the connection to {self.place} is closed") from None
        if reply is None:  # gRPC's answer to bytes that do not parse.
            raise GcsError(f"{self.place} sent an unreadable reply to {method.name}")
        return reply

    async def close(self) -> None:
        self._is_closed = True
        if self._channel:
            await self._channel.close()

    async def _open(self) -> grpc.aio.Channel:
        who = await self._identify() if self._identify and not self._channel else None
        if self._is_closed:
            raise grpc.aio.UsageError
        if who and not self._channel:
            credentials = grpc.ssl_channel_credentials(who.trusted, who.key, who.certificate)
            self._channel = grpc.aio.secure_channel(self._address, credentials, _CHANNEL_OPTIONS)
        self._channel = self._channel or grpc.aio.insecure_channel(self._address, _CHANNEL_OPTIONS)
        return self._channel

    def _explain(self, name: str, error: grpc.aio.AioRpcError) -> GcsError:
        # Only the code is passed on where the server might echo the token.
        code = error.code()
        if code in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
            refusal = "refused the token" if self._metadata else "wants a token"
            return GcsTokenRefused(f"{self.place} {refusal}")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return UnknownCall(f"{self.place} has no {name}: its Ray is too old")
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return GcsError(f"{self.place} did not answer {name} in {self._timeout:g} s")
        return GcsError(f"{self.place} failed {name}: {error.details() or code.name}")
