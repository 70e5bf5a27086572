"""Keeps a step that every decision asks for from being taken every time."""

import math
from collections.abc import Callable


class Throttle:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._due: dict[object, float] = {}

    def allows(self, what: object, seconds: float) -> bool:
        """Once in so many seconds."""
        now = self._clock()
        if is_due := now >= self._due.get(what, -math.inf):
            self._due[what] = now + seconds
        return is_due

    def forget_the_past(self) -> None:
        now = self._clock()
        self._due = {what: due for what, due in self._due.items() if due > now}
