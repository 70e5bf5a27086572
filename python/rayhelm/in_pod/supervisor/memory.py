"""The container's cgroup of memory, and the kernel's kills in it."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.plan import NOT_FOR_MEMORY

_RECENT_SECONDS = 10


class Memory:
    def __init__(self, cgroup: Path = Path("/sys/fs/cgroup")) -> None:
        self.is_v2 = (cgroup / "memory.max").exists()
        self.folder = cgroup if self.is_v2 else cgroup / "memory"
        self._kills = self._count_kills()
        self.last_kill = 0.0
        """When a look first saw that the kernel had killed another process."""

    def look(self) -> None:
        if (kills := self._count_kills()) != self._kills:
            self._kills, self.last_kill = kills, time.time()

    def acquittal(self) -> str:
        """What to add to the pod's last words."""
        self.look()
        is_long_ago = self.last_kill and time.time() - self.last_kill > _RECENT_SECONDS
        return f" {NOT_FOR_MEMORY}" if is_long_ago else ""

    def _count_kills(self) -> int:
        events = "memory.events" if self.is_v2 else "memory.oom_control"
        return numbers_in(self.folder / events).get("oom_kill", 0)


def numbers_in(file: Path) -> dict[str, int]:
    """Of lines such as `RssAnon: 120 kB`. None where the file has gone, as with its process."""
    with suppress(OSError):
        lines = map(str.split, file.read_text(errors="replace").splitlines())
        return {words[0]: int(words[1]) for words in lines if words[1:] and words[1].isdigit()}
    return {}
