"""A log that a page has open: it is copied into a spool for as long as it grows."""

import threading
from collections import deque
from collections.abc import Callable, Hashable

from rayhelm.errors import RayhelmError
from rayhelm.sdk.log_stream import Gap, Pulled
from rayhelm.ui.formats import plain
from rayhelm.ui.spool import Spool

MOST_BYTES = 2**30
_REMARKS_KEPT, _WARNINGS_KEPT = 200, 20
_TOO_LONG = "The page shows only a log's first GiB. `rayhelm logs` gives all of it."


class OpenLog:
    def __init__(self, stream: Callable[[], Pulled]) -> None:
        self.spool = Spool()
        self.remarks: deque[tuple[int, str]] = deque(maxlen=_REMARKS_KEPT)
        """Such as that an attempt begins, each with the number of lines before it."""
        self.warnings: deque[str] = deque(maxlen=_WARNINGS_KEPT)
        """Why the log is not whole."""
        self.is_growing = True
        self.has_failed = False
        self._stream: Pulled | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._copy, args=[stream], daemon=True).start()

    def version(self) -> Hashable:
        return self.spool.size, self.is_growing, tuple(self.remarks), tuple(self.warnings)

    def close(self) -> None:
        self._closed.set()
        if self._stream:
            self._stream.close()

    def _copy(self, open_stream: Callable[[], Pulled]) -> None:
        try:
            self._stream = stream = open_stream()
            if not self._closed.is_set():
                self._take(stream)
        except (RayhelmError, OSError) as error:
            self.warnings.append(f"{error} Reload this page to try again.")
            self.has_failed = True
        finally:
            self.is_growing = False
        # Only now, since this thread was the one that wrote to it.
        self._closed.wait()
        self.spool.close()

    def _take(self, stream: Pulled) -> None:
        for piece in stream:
            if isinstance(piece, Gap):
                self.warnings.append(plain(piece))
            elif isinstance(piece, str):
                self.remarks.append((len(self.spool), plain(piece)))
            elif self.spool.size < MOST_BYTES:
                self.spool.write(piece)
            else:
                self.warnings.append(_TOO_LONG)
                stream.close()
                return
