"""What is opened for a page, and closed once no page has asked for it for a while."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class Expiring(Generic[T]):
    def __init__(self) -> None:
        self._held: dict[Hashable, tuple[T, float]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, create: Callable[[], T]) -> T:
        """`create` must return at once, since all other callers wait for it."""
        with self._lock:
            value = self._held[key][0] if key in self._held else create()
            self._held[key] = value, time.monotonic()
            return value

    def drop(self, key: Hashable) -> None:
        with self._lock:
            if held := self._held.pop(key, None):
                held[0].close()

    def drop_unused(self, seconds: float) -> None:
        with self._lock:
            for key, (value, used) in list(self._held.items()):
                if time.monotonic() - used >= seconds:
                    del self._held[key]
                    value.close()
