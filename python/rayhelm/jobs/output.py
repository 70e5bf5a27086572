"""A job's log and our own notes, which must not land in the middle of one of its lines."""

import re
import threading
from collections import deque
from typing import Protocol

# Messages quote pods' output, whose escape codes must not drive the reader's terminal.
CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...
    def flush(self) -> object: ...


class Output:
    """With `tail`, it holds the log back until `release`, and then writes only so many lines."""

    def __init__(self, log: Writable, notes: Writable, tail: int | None = None) -> None:
        self._log = log
        self._notes = notes
        self._lock = threading.RLock()
        self._mid_line = False
        self._held: deque[bytes] | None = None if tail is None else deque(maxlen=tail)

    @property
    def holds_back(self) -> bool:
        return self._held is not None

    def write(self, data: bytes) -> None:
        with self._lock:
            if (held := self._held) is not None:
                begun = held.pop() if held and not held[-1].endswith(b"\n") else b""
                held.extend(_LINE.findall(begun + data))
            elif data:
                self._log.write(data)
                self._log.flush()
                self._mid_line = not data.endswith(b"\n")

    def release(self) -> None:
        with self._lock:
            held, self._held = self._held, None
            self.write(b"".join(held or ()))

    def say(self, note: str) -> None:
        with self._lock:
            gap = "\n" if self._mid_line else ""
            line = f"{gap}rayhelm: {CONTROL.sub('', note)}\n"
            self._notes.write(line.encode(errors="replace"))
            self._notes.flush()
            self._mid_line = False

    def warn(self, note: str) -> None:
        """A note that a program's author must see too: something is missing, or at risk."""
        self.say(note)

    def show_progress(self, activity: str, amount: str = "") -> bool:
        """Until the next note or line, or an empty `activity`. False where nothing can show it."""
        return False
