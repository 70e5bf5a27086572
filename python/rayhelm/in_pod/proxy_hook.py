"""Runs inside Serve's proxies, on the user's Python, as the module `rayhelm_proxy`.

A Service steers only new connections, and Serve keeps one open for as long as it is used, even
while it drains. So each HTTP or gRPC connection is told to close after a few seconds, when no
request is lost. A WebSocket stays until its replica or this pod ends, and is then closed properly.
It also counts the requests, by which the operator judges a canary.
"""

from __future__ import annotations

import asyncio
import json
import logging
import math
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

CONNECTION_SECONDS = 5
_QUIET_SECONDS = 4
# So that one request that hangs does not keep the pod for its whole grace period.
_BUSY_SECONDS = 30
# Nothing tells of a connection that its client has closed.
_MOST_REMEMBERED = 50_000
_LOOK_SECONDS = 0.5
_SERVICE_RESTART = {"type": "websocket.close", "code": 1012, "reason": "The server is replaced."}
# gRPC's codes that say nothing against the server, as HTTP's below 500 do.
_GRPC_BLAMELESS = {0, 3, 5, 6, 7, 9, 10, 11, 16}
# The operator sets it. Only who knows it is told the counts, since the port may be public.
SERVICE_UID = ""


class Activity:
    """What the proxy and the pod's start script tell each other, through two files."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self._requests = self._busy_until = 0
        path = os.environ["RAYHELM_BUSY_FILE"]
        self._busy_file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        self._closing_file = Path(f"{path}.closing")

    def count(self, change: int) -> None:
        """The script keeps a deleted pod running until the time that this writes."""
        self._requests += change
        until = int(self.clock()) + (_BUSY_SECONDS if self._requests else _QUIET_SECONDS)
        if until != self._busy_until:
            self._busy_until = until
            os.pwrite(self._busy_file, b"%d\n" % until, 0)

    def closing_time(self) -> float:
        """The pod is about to end, and the WebSockets from before this time must close."""
        return float(self._closing_file.read_text()) if self._closing_file.exists() else 0


class Tally:
    """As `clients/dashboard/tally.py` reads it."""

    def __init__(self) -> None:
        self.errors = 0
        self.latencies: Counter[int] = Counter()

    def add(self, began: float, has_failed: bool) -> None:
        milliseconds = max(1000 * (time.monotonic() - began), 1)
        self.latencies[math.ceil(4 * math.log2(milliseconds))] += 1
        self.errors += has_failed


class RequestCounter:
    """An ASGI middleware for HTTP."""

    def __init__(self, app: Any, tally: Tally) -> None:
        self._app = app
        self._tally = tally

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] == "http" and not scope["path"].endswith(("/-/healthz", "/-/routes")):
            await self._count(scope, receive, send)
        elif scope["type"] == "http" and (b"rayhelm", SERVICE_UID.encode()) in scope["headers"]:
            body = f"{json.dumps(vars(self._tally))}\n".encode()
            headers = [(b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": body})
        else:
            await self._app(scope, receive, send)

    async def _count(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        began, has_failed = time.monotonic(), True

        async def answer(message: dict[str, Any]) -> None:
            nonlocal has_failed
            if message["type"] == "http.response.start":
                # Serve's own for a timeout, and for a client that has given up.
                has_failed = message["status"] >= 500 or message["status"] in (408, 499)
            await send(message)

        try:
            await self._app(scope, receive, answer)
        finally:
            self._tally.add(began, has_failed)


class ConnectionLimit:
    """An ASGI middleware for HTTP."""

    def __init__(self, app: Any, activity: Activity) -> None:
        self._app = app
        self._activity = activity
        self._opened: dict[object, float] = {}

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["path"].endswith("/-/healthz"):
            await self._app(scope, receive, send)
            return
        if len(self._opened) >= _MOST_REMEMBERED:
            self._opened.clear()
        client, clock = scope.get("client"), self._activity.clock
        opened = self._opened.setdefault(client, clock())

        async def answer(message: dict[str, Any]) -> None:
            is_start = message["type"] == "http.response.start"
            if is_start and clock() - opened > CONNECTION_SECONDS:
                self._opened.pop(client, None)
                headers = [*message.get("headers", ()), (b"connection", b"close")]
                message = {**message, "headers": headers}
            await send(message)

        self._activity.count(1)
        try:
            await self._app(scope, receive, answer)
        finally:
            self._activity.count(-1)


class WebSocket:
    """One client's, from the side of the server."""

    def __init__(self, send: Any, opened: float) -> None:
        self.opened = opened
        self._send = send
        self._state = "connecting"

    async def send(self, message: dict[str, Any]) -> None:
        if self._state == "closed":
            return
        if message["type"] == "websocket.accept":
            self._state = "open"
        elif message["type"] in ("websocket.close", "websocket.disconnect"):
            self._state = "closed"
        await self._send(message)

    async def close(self) -> None:
        if self._state == "open":
            # The client may have closed it first.
            with suppress(OSError, RuntimeError):
                await self.send(_SERVICE_RESTART)


class WebSocketCloser:
    """An ASGI middleware. Serve itself would just drop the connection."""

    def __init__(self, app: Any, activity: Activity) -> None:
        self._app = app
        self._activity = activity
        self._sockets: set[WebSocket] = set()
        self._watch: asyncio.Future[None] | None = None

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "websocket":
            await self._app(scope, receive, send)
            return
        socket = WebSocket(send, self._activity.clock())
        self._sockets.add(socket)
        if self._watch is None or self._watch.done():
            self._watch = asyncio.ensure_future(self._close_when_told())
        try:
            await self._app(scope, receive, socket.send)
        finally:
            self._sockets.discard(socket)
            await socket.close()

    async def _close_when_told(self) -> None:
        while self._sockets:
            self._activity.count(0)
            closing_time = self._activity.closing_time()
            due = {each for each in self._sockets if each.opened < closing_time}
            self._sockets -= due
            await asyncio.gather(*(each.close() for each in due), asyncio.sleep(_LOOK_SECONDS))


def limit_grpc_connections(activity: Activity) -> None:
    """Serve has no setting for this. It starts its gRPC server after it has called the hook."""
    grpc_util, proxy = (import_module(f"ray.serve._private.{x}") for x in ("grpc_util", "proxy"))
    # The client is told to go away, and its calls under way may take as long as they need.
    age = ("grpc.max_connection_age_ms", 1000 * CONNECTION_SECONDS)
    grpc_util.DEFAULT_GRPC_SERVER_OPTIONS.append(age)

    def counted(method: Callable[[Any], None], change: int) -> Callable[[Any], None]:
        def count(self: Any) -> None:
            activity.count(change)
            method(self)

        return count

    for name, change in (("_ongoing_requests_start", 1), ("_ongoing_requests_end", -1)):
        setattr(proxy.gRPCProxy, name, counted(getattr(proxy.gRPCProxy, name), change))


def count_grpc_requests(proxy: Any, tally: Tally) -> None:
    """The last thing that Serve's `proxy_request` yields is the call's status."""
    answer = proxy.proxy_request

    async def counted(self: Any, proxy_request: Any) -> AsyncIterator[Any]:
        began, last = time.monotonic(), None
        try:
            async for last in answer(self, proxy_request):
                yield last
        finally:
            if not (proxy_request.is_health_request or proxy_request.is_route_request):
                code = getattr(getattr(last, "code", None), "value", [None])[0]
                tally.add(began, code not in _GRPC_BLAMELESS)

    proxy.proxy_request = counted


def middlewares() -> list[Any]:
    """Ours, and then those of the user's own callback, which may ask for ours once more."""
    from starlette.middleware import Middleware

    if (own_callback := os.environ.pop("RAYHELM_OWN_CALLBACK", None)) is None:
        return []
    utils = import_module("ray.serve._private.utils")
    own = utils.call_function_from_import_path(own_callback) if own_callback else None
    activity, tally = Activity(), Tally()
    try:
        limit_grpc_connections(activity)
        count_grpc_requests(import_module("ray.serve._private.proxy").gRPCProxy, tally)
    except (ImportError, AttributeError) as error:
        message = "rayhelm cannot move this Ray's gRPC clients in an upgrade: %s"
        logging.getLogger("ray.serve").warning(message, error)
    ours = [Middleware(each, activity=activity) for each in (ConnectionLimit, WebSocketCloser)]
    # Each wraps those before it, so the counter sees what the user's own answer.
    return [*ours, *(own or ()), Middleware(RequestCounter, tally=tally)]
