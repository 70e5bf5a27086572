"""A command's output, with a last line that shows progress where a person is watching."""

import atexit
import itertools
import os
import sys
import threading
import time

from rayhelm.jobs.output import Output

_CLEAR_LINE = b"\r\x1b[K"
_FRAME_SECONDS = 0.15


class Terminal(Output):
    def __init__(self, tail: int | None = None) -> None:
        super().__init__(sys.stdout.buffer, sys.stderr.buffer, tail)
        self._is_watched = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._activity = ""
        self._amount = ""
        self._began = 0.0
        self._is_drawn = False
        if self._is_watched:
            threading.Thread(target=self._animate, daemon=True).start()
            atexit.register(self._clear)

    def show_progress(self, activity: str, amount: str = "") -> bool:
        with self._lock:
            if activity != self._activity:
                self._clear()
                self._began = time.monotonic()
            self._activity, self._amount = activity, amount
        return self._is_watched

    def write(self, data: bytes) -> None:
        with self._lock:
            self._clear()
            super().write(data)

    def say(self, note: str) -> None:
        with self._lock:
            self._clear()
            super().say(note)

    def _animate(self) -> None:
        for spinner in itertools.cycle("|/-\\"):
            time.sleep(_FRAME_SECONDS)
            with self._lock:
                # A line of the log that has not ended must stay.
                if self._activity and not self._mid_line:
                    amount = self._amount or f"{time.monotonic() - self._began:.0f} s"
                    self._draw(f"{spinner} {self._activity}: {amount}".encode())

    def _clear(self) -> None:
        with self._lock:
            self._activity = ""
            if self._is_drawn:
                self._draw(b"")

    def _draw(self, line: bytes) -> None:
        self._notes.write(_CLEAR_LINE + line)
        self._notes.flush()
        self._is_drawn = bool(line)
