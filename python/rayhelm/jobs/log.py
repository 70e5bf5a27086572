"""Copies an attempt's log, each byte once, however often the connection breaks."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from rayhelm.api import run_marks
from rayhelm.api.times import seconds_of
from rayhelm.clients.dashboard import Dashboard, DashboardError, RayJob, TokenRefused
from rayhelm.errors import RayhelmError
from rayhelm.jobs.news import Attempt

# Gives the dashboard of a cluster's head, or raises with the reason why it has none to ask.
Dashboards = Callable[[str], Dashboard]

_LOOK_SECONDS = 0.15
_RECONNECT_SECONDS = 2.0
# A short job can end before the dashboard knows its new node.
_SETTLING_SECONDS = 10
# Well over what a record keeps, whose copy may be some seconds behind ours.
_REMEMBERED_BYTES = 2**18


class LogCopy:
    """Ray serves a log only from its start. Each reader skips what any other has written."""

    def __init__(
        self, dashboards: Dashboards, attempt: Attempt, write: Callable[[bytes], object]
    ) -> None:
        self.attempt = attempt
        self.written = 0
        self._dashboards = dashboards
        self._write = write
        self._lock = threading.Lock()
        self._last_bytes = b""
        self._reader: object = None

    def stream(self) -> None:
        """Copies in the background, from whenever the entrypoint starts until `close`."""
        if self._reader is None:
            self._reader = reader = object()
            threading.Thread(target=self._keep_reading, args=[reader], daemon=True).start()

    def catch_up(self) -> None:
        """Copies all that there is by now, or raises with the reason why Ray does not give it."""
        settled = (seconds_of(self.attempt.ended) or 0) + _SETTLING_SECONDS
        deadline = min(settled, time.time() + _SETTLING_SECONDS)
        self._reader = reader = object()
        try:
            while True:
                try:
                    return self._read(reader, follow=False)
                except DashboardError as error:
                    if isinstance(error, TokenRefused) or time.time() >= deadline:
                        hint = "The node that held it may have gone. " * (error.status == 500)
                        raise RayhelmError(f"{hint}{error}") from error
                time.sleep(_LOOK_SECONDS)
        finally:
            self.close()

    def is_in_ray(self) -> bool:
        try:
            dashboard, job = self._find()
            if job.node:
                with closing(dashboard.log(job)) as chunks:
                    next(chunks, None)
        except RayhelmError:
            return False
        return True

    def unseen(self, end: bytes) -> bytes:
        """Of another copy of the log's end, what goes beyond this one."""
        if end in self._last_bytes:
            return b""
        view, sizes = memoryview(end), range(len(end), -1, -1)
        return end[next(size for size in sizes if self._last_bytes.endswith(view[:size])) :]

    def close(self) -> None:
        with self._lock:
            self._reader = None

    def _keep_reading(self, reader: object) -> None:
        # An output that has closed fails `catch_up` too, where the caller hears of it.
        with suppress(OSError):
            pause = _LOOK_SECONDS
            while self._reader is reader:
                with suppress(RayhelmError):
                    self._read(reader, follow=True)
                time.sleep(pause)
                pause = min(pause * 1.25, _RECONNECT_SECONDS)

    def _find(self) -> tuple[Dashboard, RayJob]:
        attempt = self.attempt
        dashboard = self._dashboards(attempt.cluster)
        job = dashboard.job(attempt.id)
        if job is None or not _is_the_same(job, attempt):
            raise RayhelmError("The head that ran it has gone.")
        return dashboard, job

    def _read(self, reader: object, follow: bool) -> None:
        dashboard, job = self._find()
        position = 0
        for chunk in dashboard.log(job, follow) if job.node else ():
            with self._lock:
                if self._reader is not reader:
                    return
                if new := chunk[self.written - position :]:
                    self._write(new)
                    self.written += len(new)
                    self._last_bytes = (self._last_bytes + new)[-_REMEMBERED_BYTES:]
            if follow and not position:
                dashboard.session()  # Opens a second connection, which the last read finds ready.
            position += len(chunk)


def _is_the_same(job: RayJob, attempt: Attempt) -> bool:
    """A later head may have given the id to another job."""
    marks = job.metadata.get(run_marks.RUN_UID), job.metadata.get(run_marks.ATTEMPT)
    if attempt.uid:
        return marks == (attempt.uid, str(attempt.number))
    # The record's times are cut to whole seconds.
    return attempt.ended is None or job.submitted < (seconds_of(attempt.ended) or 0) + 1
