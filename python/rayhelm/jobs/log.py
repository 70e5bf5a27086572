"""Copies a job's log, each byte once, however often the connection breaks."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from rayhelm.dashboard import Dashboard, DashboardError, RayJob

_RECONNECT_SECONDS = 2.0
# Ten seconds in all. A short job can end before the dashboard knows its new node.
_FINAL_TRIES = 5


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

    def finish(self, job: RayJob) -> bool:
        """Copies the rest. False if Ray no longer has it."""
        self._reader = reader = object()
        for tried in range(_FINAL_TRIES):
            time.sleep(tried)
            with suppress(DashboardError):
                self._read(job, reader, follow=False)
                return True
        return False

    def close(self) -> None:
        with self._lock:
            self._reader = None

    def _keep_reading(self, job: RayJob, reader: object) -> None:
        # An output that has closed fails `finish` too, where the caller hears of it.
        with suppress(OSError):
            while self._reader is reader:
                with suppress(DashboardError):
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
