"""A job's log and our own notes, which must not land in the middle of one of its lines."""

import re
import threading
from typing import BinaryIO

# Messages quote pods' output, whose escape codes must not drive the reader's terminal.
CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Output:
    def __init__(self, log: BinaryIO, notes: BinaryIO) -> None:
        self._log = log
        self._notes = notes
        self._lock = threading.Lock()
        self._mid_line = False

    def write(self, data: bytes) -> None:
        with self._lock:
            self._log.write(data)
            self._log.flush()
            self._mid_line = not data.endswith(b"\n")

    def say(self, note: str) -> None:
        with self._lock:
            gap = "\n" if self._mid_line else ""
            line = f"{gap}rayhelm: {CONTROL.sub('', note)}\n"
            self._notes.write(line.encode(errors="replace"))
            self._notes.flush()
            self._mid_line = False
