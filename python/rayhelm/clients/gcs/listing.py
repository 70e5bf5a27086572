"""One reading of a large GCS table, for all who ask at about the same time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from rayhelm.clients.gcs.errors import GcsError

Table = TypeVar("Table")


class Listing(Generic[Table]):
    def __init__(self, read: Callable[[], Awaitable[Table]]) -> None:
        self._read = read
        self._lock = asyncio.Lock()
        self._latest: tuple[float, Table] | None = None
        self._failure: tuple[float, GcsError] | None = None

    async def get(
        self, max_age: float = 0.0, suffices: Callable[[Table], bool] = lambda _: False
    ) -> Table:
        """Return a reading begun at most `max_age` seconds before this call, or that `suffices`."""
        asked = time.monotonic()
        async with self._lock:
            if self._latest:
                began, table = self._latest
                if began > asked - max_age or suffices(table):
                    return table
            # Those who queued behind a failure share it, or each would wait out its own timeout.
            if self._failure and self._failure[0] > asked:
                raise self._failure[1]
            began = time.monotonic()
            try:
                table = await self._read()
            except GcsError as error:
                self._failure = time.monotonic(), error
                raise
            self._latest = began, table
            return table
