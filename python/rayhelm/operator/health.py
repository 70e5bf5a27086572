"""Serves /healthz and /metrics from a thread, which still answers when the loop is stuck."""

import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler

LOOP_STUCK_SECONDS = 60
# Every call in a step has a far shorter timeout.
STEP_STUCK_SECONDS = 300


class Pulse:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last_beat = self._oldest_step = clock()
        self._has_failed = False

    def beat(self, oldest_step: float) -> None:
        self._last_beat, self._oldest_step = self._clock(), oldest_step

    def fail(self) -> None:
        self._has_failed = True

    def trouble(self) -> str | None:
        now = self._clock()
        if self._has_failed:
            return "a namespace is no longer served"
        if now - self._last_beat > LOOP_STUCK_SECONDS:
            return "the event loop is stuck"
        if now - self._oldest_step > STEP_STUCK_SECONDS:
            return "a cluster's loop is stuck"
        return None


def serve(port: int, pulse: Pulse) -> ThreadingHTTPServer:
    class Handler(MetricsHandler):
        def do_GET(self) -> None:
            if self.path != "/healthz":
                super().do_GET()
            elif trouble := pulse.trouble():
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, trouble)
            else:
                self.send_response(HTTPStatus.OK)
                self.end_headers()

    server = ThreadingHTTPServer(("", port), Handler)
    threading.Thread(target=server.serve_forever, args=(60,), name="http", daemon=True).start()
    return server
