"""Finds the token that one head takes, which need not be the Secret's any more."""

from collections.abc import Callable


class HeadToken:
    def __init__(self, candidates: Callable[[], list[str | None]]) -> None:
        self.was_refused = False
        self._candidates = candidates
        self._tried: list[str | None] = []
        self._chosen = next(iter(candidates()), None)

    def __call__(self) -> str | None:
        return self._chosen

    def refused(self, token: str | None) -> None:
        """Go on to the next. After the last, all are tried again."""
        if token != self._chosen:
            return
        self.was_refused = True
        self._tried.append(token)
        if not (untried := [each for each in self._candidates() if each not in self._tried]):
            self._tried, untried = [], self._candidates()
        self._chosen = next(iter(untried), None)
