"""Ray's dashboards, each under a host name of its own on the page's port.

That name keeps a cluster's scripts away from the page and from other clusters. Ray's token is
added here, so no browser ever holds it.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

import urllib3
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from rayhelm.clients.dashboard.client import TOKEN_REFUSED, TokenRefused
from rayhelm.clients.kube.forward import LocalPort
from rayhelm.errors import Unavailable
from rayhelm.sdk.head import Head
from rayhelm.sdk.target import Target

# Browsers take each name under .localhost for this machine.
_HOST = re.compile(r"(?P<name>[a-z0-9.-]+)\.(?P<namespace>[a-z0-9-]+)\.localhost")
_ASKED = ("accept", "accept-encoding", "if-modified-since", "if-none-match", "range")
_ANSWERED = (
    *("cache-control", "content-disposition", "content-encoding", "content-range"),
    *("content-type", "etag", "last-modified", "location"),
)
# A profile of a worker takes as long as the user asks.
_TIMEOUT = urllib3.Timeout(connect=5, read=300)


def host_of(namespace: str, name: str) -> str:
    return f"{name}.{namespace}.localhost"


def cluster_at(host: str) -> tuple[str, str] | None:
    match = _HOST.fullmatch(host)
    return (match["namespace"], match["name"]) if match else None


class Relay:
    """Passes a browser's GETs on to whichever pod is the head. It wakes no cluster."""

    def __init__(self, target: Target, cluster: str) -> None:
        self._head = Head(target, cluster, 0, brings_work=False)
        self._port = LocalPort(0, partial(self._head.dial, "dashboard"), lambda _: None)
        self._pool = urllib3.HTTPConnectionPool(
            "127.0.0.1", self._port.port, timeout=_TIMEOUT, maxsize=6, retries=False
        )
        self._lock = threading.Lock()
        self._credentials: dict[str, str] | None = None

    def close(self) -> None:
        self._port.close()
        self._pool.close()

    def forward(self, request: Request) -> Response:
        with suppress(urllib3.exceptions.HTTPError, TokenRefused):
            return self._send(request)
        # Another head may have come, with another token. If none has, this try says why.
        self._credentials = None
        try:
            return self._send(request)
        except urllib3.exceptions.HTTPError as error:
            why = f"The dashboard of {self._head.cluster} does not answer. Try again in a moment."
            raise Unavailable(why) from error

    def _send(self, request: Request) -> Response:
        headers = {key: request.headers[key] for key in _ASKED if key in request.headers}
        target = b"?".join(filter(None, (request.scope[x] for x in ("raw_path", "query_string"))))
        answer = self._pool.urlopen(
            "GET",
            target.decode(),
            headers=headers | self._authorization(),
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
        if answer.status in (401, 403):
            answer.drain_conn()
            raise TokenRefused(answer.status, TOKEN_REFUSED)
        kept = {key: answer.headers[key] for key in _ANSWERED if key in answer.headers}
        return StreamingResponse(_body(answer), answer.status, kept)

    def _authorization(self) -> dict[str, str]:
        with self._lock:
            if self._credentials is None:
                self._head.dial("dashboard").close()
                token = self._head.token()
                self._credentials = {"Authorization": f"Bearer {token}"} if token else {}
            return self._credentials


def _body(answer: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    with closing(answer), suppress(urllib3.exceptions.HTTPError):
        yield from answer.stream(decode_content=False)
