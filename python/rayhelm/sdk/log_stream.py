"""Turns a log that is written to an `Output` into one that a reader pulls, and may leave."""

import codecs
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from rayhelm.clients.kube import Json
from rayhelm.jobs.output import Output
from rayhelm.sdk import run_logs
from rayhelm.sdk.record_watch import RecordWatch
from rayhelm.sdk.target import Target

# A slow reader holds the writer up, so that a long log never lies in memory.
_WAITING_PIECES = 16
_LOOK_SECONDS = 0.2


class Gap(str):
    """A note which says that a part of the log is missing."""


class Pulled(Output):
    """Iterate once. It gives `bytes` of the log and notes as `str`, and raises what `copy` does."""

    def __init__(self, copy: Callable[["Pulled"], object], tail: int | None = None) -> None:
        self._pipe = _Pipe()
        super().__init__(self._pipe, self._pipe, tail)
        self._copy = copy
        self.closed = self._pipe.closed

    def say(self, note: str) -> None:
        self._pipe.write(note)

    def warn(self, note: str) -> None:
        self._pipe.write(Gap(note))

    def close(self) -> None:
        """From any thread. The iteration ends, and the copying soon after."""
        self.closed.set()

    def __iter__(self) -> Iterator[bytes | str]:
        threading.Thread(target=self._fill, name="rayhelm-log", daemon=True).start()
        try:
            while not self.closed.is_set():
                try:
                    piece = self._pipe.pieces.get(timeout=_LOOK_SECONDS)
                except queue.Empty:
                    continue
                if piece is None:
                    return
                if isinstance(piece, Exception):
                    raise piece
                yield piece
        finally:
            self.close()

    def _fill(self) -> None:
        failure = None
        try:
            self._copy(self)
        except Exception as error:
            failure = error
        with suppress(BrokenPipeError):
            self._pipe.write(failure)


class LogStream(Pulled):
    """A run's log. With `follow` it ends when the run does."""

    def __init__(
        self, target: Target, record: Json, follow: bool = False, tail: int | None = None
    ) -> None:
        super().__init__(lambda _: run_logs.copy(self._watch, self, follow), tail)
        self._watch = RecordWatch(target, record["metadata"]["name"], self, record=record)

    def close(self) -> None:
        super().close()
        self._watch.interrupt(BrokenPipeError())


def lines(pieces: Iterable[bytes | str], output: Output) -> Iterator[str]:
    """Each with its line end. The notes go to `output`."""
    decoder, begun = codecs.getincrementaldecoder("utf-8")("replace"), ""
    for piece in pieces:
        if isinstance(piece, str):
            (output.warn if isinstance(piece, Gap) else output.say)(piece)
        else:
            *whole, begun = (begun + decoder.decode(piece)).split("\n")
            yield from (f"{line}\n" for line in whole)
    if rest := begun + decoder.decode(b"", final=True):
        yield rest


class _Pipe:
    def __init__(self) -> None:
        self.pieces: queue.Queue[bytes | str | Exception | None] = queue.Queue(_WAITING_PIECES)
        self.closed = threading.Event()

    def write(self, piece: bytes | str | Exception | None) -> None:
        while not self.closed.is_set():
            with suppress(queue.Full):
                return self.pieces.put(piece, timeout=_LOOK_SECONDS)
        raise BrokenPipeError

    def flush(self) -> None:
        """Nothing is held back."""
