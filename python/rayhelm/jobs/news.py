"""A run as its follower hears of it. It is plain JSON, since loading the models slows a start."""

from dataclasses import dataclass
from typing import Any

# The operator writes the end of the log at most ten seconds after the result.
LAST_LOG_SECONDS = 12


@dataclass(frozen=True)
class Attempt:
    id: str
    number: int
    uid: str | None
    """Its run's, in Ray's metadata. What somebody else submitted has none."""
    cluster: str = ""
    sent: str = ""
    started: str | None = None
    ended: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class News:
    name: str
    uid: str | None
    status: dict[str, Any]
    """That of a RayRun."""
    has_last_log: bool = False
    """The log in the status will not change again."""

    @property
    def state(self) -> str | None:
        """None until an operator has seen the run."""
        return self.status.get("state")

    @property
    def exit_code(self) -> int | None:
        """Every final state has one, and no other."""
        return self.status.get("exitCode")

    @property
    def is_final(self) -> bool:
        return self.exit_code is not None

    @property
    def message(self) -> str:
        return self.status.get("message") or ""

    @property
    def attempts(self) -> list[Attempt]:
        first = (self.status.get("earlierAttempts") or 0) + 1
        keys = ("cluster", "sent", "started", "ended", "message")
        return [
            Attempt(each["id"], number, self.uid, **{key: each[key] for key in keys if key in each})
            for number, each in enumerate(self.status.get("attempts") or [], first)
        ]
