"""The container's memory, as the kernel counts it."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.plan import NOT_FOR_MEMORY

_RECENT_SECONDS = 10
# For each version of cgroups: the files of the limit, the use, and the count of kills.
_V2 = "max", "current", "events"
_V1 = "limit_in_bytes", "usage_in_bytes", "oom_control"


class Memory:
    def __init__(self, cgroup: Path = Path("/sys/fs/cgroup")) -> None:
        is_v2 = (cgroup / "memory.max").exists()
        folder, names = (cgroup, _V2) if is_v2 else (cgroup / "memory", _V1)
        self._limit, self._usage, self._events = (folder / f"memory.{name}" for name in names)
        self._parts, self._prefix = folder / "memory.stat", "" if is_v2 else "total_"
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

    def used(self) -> int:
        """Without the cache of files, which gives way."""
        parts = numbers_in(self._parts)
        cache = parts[f"{self._prefix}inactive_file"] + parts[f"{self._prefix}active_file"]
        return int(self._usage.read_text()) - cache

    def limit(self) -> int:
        """Without one of its own, it may fill the machine."""
        machine = numbers_in(Path("/proc/meminfo"))
        own = self._limit.read_text().strip()
        if own.isdigit() and int(own) < 1024 * machine["MemTotal:"]:
            return int(own)
        return self.used() + 1024 * machine["MemAvailable:"]

    def _count_kills(self) -> int:
        return numbers_in(self._events).get("oom_kill", 0)


def numbers_in(file: Path) -> dict[str, int]:
    """Of lines such as `RssAnon: 120 kB`. None where the file has gone, as with its process."""
    with suppress(OSError):
        lines = map(str.split, file.read_text(errors="replace").splitlines())
        return {words[0]: int(words[1]) for words in lines if words[1:] and words[1].isdigit()}
    return {}
