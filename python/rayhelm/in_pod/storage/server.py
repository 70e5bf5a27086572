"""Lends the pod's credentials to the command, which comes through a port-forward with a token."""

from __future__ import annotations

import hmac
import json
import os
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from rayhelm.in_pod.storage.layout import PORT, Settings, digest, folder_key
from rayhelm.in_pod.storage.stores import Bucket, Claim, cause_of


class Server(ThreadingHTTPServer):
    """GET /names/FOLDER and /file/KEY. PUT /folder answers with a URL for Ray."""

    def __init__(
        self,
        settings: Settings,
        store: Claim | Bucket,
        flush: Callable[[], object],
        port: int = PORT,
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.settings, self.store, self.flush = settings, store, flush
        self.last_call = time.monotonic()

    def admits(self, token: str) -> bool:
        rays = os.environ.get("RAY_AUTH_TOKEN", "").strip()
        wanted = self.settings.token_digest or (rays and digest(rays.encode()))
        return not wanted or hmac.compare_digest(wanted, digest(token.encode()))

    def handle_error(self, *_: object) -> None:
        """A caller that hangs up is no news for the pod's log."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_PUT(self) -> None:
        self._answer(self._put)

    def _get(self) -> bytes:
        if self.path == "/":
            return b""
        _, route, key = unquote(self.path).split("/", 2)
        if {"", ".."} & set(key.split("/")):
            raise ValueError(f"{key} is no key")
        if route == "file":
            return self.server.store.read(key)
        self.server.flush()
        return json.dumps(self.server.store.names(key)).encode()

    def _put(self) -> bytes:
        archive = self.rfile.read(size := int(self.headers["Content-Length"]))
        if len(archive) < size or not self.server.settings.cluster:
            raise ValueError("only a head takes a folder, and only a whole one")
        key = folder_key(self.server.settings.cluster, archive)
        self.server.store.write(key, archive)
        return self.server.store.url(key).encode()

    def _answer(self, work: Callable[[], bytes]) -> None:
        if self.server.admits(self.headers.get("Authorization", "").partition(" ")[2]):
            self.server.last_call = time.monotonic()
            try:
                status, body = 200, work()
            except Exception as error:  # Each cloud's library has errors of its own.
                status, body = 502, os.fsencode(cause_of(error))
        else:
            status, body, self.close_connection = 401, b"The token is wrong", True
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
