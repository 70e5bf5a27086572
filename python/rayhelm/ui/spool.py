"""A log of any size, kept in a temporary file. The browser gets only the lines that it shows."""

import os
import tempfile
import threading
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice

from rayhelm.jobs.output import CONTROL

LONGEST_LINE = 4096
_BLOCK_BYTES = 2**21
_SEARCHES_KEPT = 4


@dataclass
class _Search:
    """Goes on from where it was when the log grows."""

    found: "array[int]" = field(default_factory=lambda: array("L"))
    whole_lines_read: int = 0


class Spool:
    """Lines count from 0. The last one may still grow."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="rayhelm-log-")  # noqa: SIM115
        self._starts = array("Q", [0])
        self._searches: dict[str, _Search] = {}
        self._lock = threading.Lock()
        self.size = 0

    def __len__(self) -> int:
        return len(self._starts) - (self._starts[-1] == self.size)

    def write(self, data: bytes) -> None:
        lengths = (len(line) + 1 for line in data.split(b"\n")[:-1])
        with self._lock:
            self._file.write(data)
            self._file.flush()
            self._starts.extend(islice(accumulate(lengths, initial=self.size), 1, None))
            self.size += len(data)

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def blocks(self) -> Iterator[bytes]:
        """All that there is by now, as it was written."""
        size = self.size
        return (self._read(x, min(x + _BLOCK_BYTES, size)) for x in range(0, size, _BLOCK_BYTES))

    def line(self, number: int) -> str:
        """As a terminal would leave it, but without colours, and cut if it is very long."""
        with self._lock:
            start, end = self._starts[number], self._end_of(number)
            tail = self._read(max(start, end - LONGEST_LINE), end).rstrip(b"\r\n")
            if b"\r" in tail or end - start <= LONGEST_LINE:
                data = tail.rpartition(b"\r")[2]
            else:
                note = f" … {end - start - LONGEST_LINE:,} more bytes in the download"
                data = self._read(start, start + LONGEST_LINE) + note.encode()
        return CONTROL.sub("", data.decode(errors="replace"))

    def find(self, text: str) -> Sequence[int]:
        """The lines that hold the text, in any case. Without one, all."""
        with self._lock:
            if not text:
                return range(len(self))
            search = self._searches.pop(text, _Search())
            self._searches = dict(list(self._searches.items())[1 - _SEARCHES_KEPT :])
            self._searches[text] = search
            whole = len(self._starts) - 1
            while (first := search.whole_lines_read) < whole:
                end = min(bisect_left(self._starts, self._starts[first] + _BLOCK_BYTES), whole)
                search.found.extend(self._matches(text, first, end))
                search.whole_lines_read = end
            return search.found + array("L", self._matches(text, whole, whole + 1))

    def _matches(self, text: str, first: int, end: int) -> list[int]:
        data = self._read(self._starts[first], self._end_of(end - 1))
        block, needle = data.decode(errors="replace").lower(), text.lower()
        lines = block.split("\n") if needle in block else []
        return [number for number, line in enumerate(lines, first) if needle in line]

    def _end_of(self, number: int) -> int:
        return self._starts[number + 1] if number + 1 < len(self._starts) else self.size

    def _read(self, start: int, end: int) -> bytes:
        return os.pread(self._file.fileno(), end - start, start)
