"""Finds the token that one head takes, which need not be the Secret's any more."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from rayhelm.clients.gcs import GcsClient, GcsTokenRefused


class HeadToken:
    def __init__(self, candidates: Callable[[], list[str | None]]) -> None:
        self._candidates = candidates
        self._refused: list[str | None] = []
        self._chosen: str | None = None

    def __call__(self) -> str | None:
        """The likeliest that it has not refused, or else the last that was tried."""
        if self._chosen is None or self._chosen in self._refused:
            untried = (each for each in self._candidates() if each not in self._refused)
            self._chosen = next(untried, self._chosen)
        return self._chosen

    def refused(self, token: str | None) -> None:
        if token not in self._refused:
            self._refused.append(token)

    @property
    def was_refused(self) -> bool:
        return bool(self._refused)


class HeadGcs:
    """A connection to the head's GCS that goes on to the next token when one is refused."""

    def __init__(self, connect: Callable[[str | None], GcsClient], token: HeadToken) -> None:
        self.token = token
        self._connect, self._used = connect, token()
        self._client = connect(self._used)

    @asynccontextmanager
    async def client(self) -> AsyncIterator[GcsClient]:
        if (token := self.token()) != self._used:
            stale, self._client, self._used = self._client, self._connect(token), token
            await stale.close()
        try:
            yield self._client
        except GcsTokenRefused:
            self.token.refused(token)
            raise

    async def close(self) -> None:
        await self._client.close()
