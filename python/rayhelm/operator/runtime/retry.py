"""Paces a write that may fail without stopping the rest of a reconcile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rayhelm.clients.kube import ApiError

_LONGEST_PAUSE_SECONDS = 600


class Retry:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.error: ApiError | None = None
        """Of the last attempt."""
        self._clock = clock
        self._pause = self._due = 0.0

    @property
    def is_due(self) -> bool:
        return self._clock() >= self._due

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keeps an `ApiError`, and doubles the pause before the next attempt."""
        try:
            yield
        except ApiError as error:
            self._pause = min(2 * self._pause or 1, _LONGEST_PAUSE_SECONDS)
            self.error, self._due = error, self._clock() + self._pause
        else:
            self.error, self._pause = None, 0
