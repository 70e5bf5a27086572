"""Copies a job's log, each byte once, however often the connection breaks."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from rayhelm.clients.dashboard import Dashboard, DashboardError, RayJob
from rayhelm.errors import UserError

_RECONNECT_SECONDS = 2.0
# Ten seconds in all. A short job can end before the dashboard knows its new node.
_FINAL_TRIES = 5
# A try that took this long and brought nothing is not repeated.
_SILENT_SECONDS = 10


class LogCopy:
    """Ray serves a log only from its start. Each reader skips what any other has written."""

    def __init__(self, dashboard: Dashboard, write: Callable[[bytes], object]) -> None:
        self._dashboard = dashboard
        self._write = write
        self._lock = threading.Lock()
        self._written = 0
        self._reader: object = None

    def stream(self, job: RayJob) -> None:
        """Starts a reader in the background. It replaces the last, which may hang unnoticed."""
        self._reader = reader = object()
        threading.Thread(target=self._keep_reading, args=(job, reader), daemon=True).start()

    def finish(self, job: RayJob) -> None:
        """Copies the rest, or raises with the reason why Ray does not give it."""
        self._reader = reader = object()
        for tried in range(_FINAL_TRIES):
            time.sleep(tried)
            began, written = time.monotonic(), self._written
            try:
                return self._read(job, reader, follow=False)
            except DashboardError as error:
                failure = error
            if self._written == written and time.monotonic() - began > _SILENT_SECONDS:
                break
        hint = " The node that held it may have gone." if failure.status == 500 else ""
        part = "the rest of the log" if self._written else "the log"
        raise DashboardError(failure.status, f"Cannot get {part} of {job.id}.{hint} {failure}")

    def close(self) -> None:
        with self._lock:
            self._reader = None

    def _keep_reading(self, job: RayJob, reader: object) -> None:
        # An output that has closed fails `finish` too, where the caller hears of it.
        with suppress(OSError):
            while self._reader is reader:
                with suppress(UserError):
                    self._read(job, reader, follow=True)
                time.sleep(_RECONNECT_SECONDS)

    def _read(self, job: RayJob, reader: object, follow: bool) -> None:
        position = 0
        for chunk in self._dashboard.log(job, follow):
            with self._lock:
                if self._reader is not reader:
                    return
                if new := chunk[self._written - position :]:
                    self._write(new)
                    self._written += len(new)
            position += len(chunk)
