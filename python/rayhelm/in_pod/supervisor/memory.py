"""The container's memory, as the kernel counts it."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.plan import NOT_FOR_MEMORY

_RECENT_SECONDS = 10
# For each version of cgroups: the limit, the use, its parts, their prefix, and the count of kills.
_V2 = "memory.max", "memory.current", "memory.stat", "", "memory.events"
_V1 = (
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    "memory.stat",
    "total_",
    "memory.oom_control",
)


class Memory:
    def __init__(self, cgroup: Path = Path("/sys/fs/cgroup")) -> None:
        is_v2 = (cgroup / _V2[0]).exists()
        self._folder = cgroup if is_v2 else cgroup / "memory"
        self._limit, self._usage, self._parts, self._prefix, self._events = _V2 if is_v2 else _V1
        self._kills, self._last_kill = self._count_kills(), 0.0

    def last_kill(self) -> float:
        """When a call first saw that the kernel had killed another process, or 0."""
        if (kills := self._count_kills()) != self._kills:
            self._kills, self._last_kill = kills, time.time()
        return self._last_kill

    def acquittal(self) -> str:
        """What to add to the pod's last words."""
        last = self.last_kill()
        return f" {NOT_FOR_MEMORY}" if last and time.time() - last > _RECENT_SECONDS else ""

    def used(self) -> int:
        """Without the cache of files, which gives way."""
        parts = numbers_in(self._folder / self._parts)
        cache = parts[f"{self._prefix}inactive_file"] + parts[f"{self._prefix}active_file"]
        return int((self._folder / self._usage).read_text()) - cache

    def limit(self) -> int:
        """Without one of its own, it may fill the machine."""
        machine = numbers_in(Path("/proc/meminfo"))
        own = (self._folder / self._limit).read_text().strip()
        if own.isdigit() and int(own) < 1024 * machine["MemTotal:"]:
            return int(own)
        return self.used() + 1024 * machine["MemAvailable:"]

    def _count_kills(self) -> int:
        return numbers_in(self._folder / self._events).get("oom_kill", 0)


def numbers_in(file: Path) -> dict[str, int]:
    """Of lines such as `RssAnon: 120 kB`. None where the file has gone, as with its process."""
    with suppress(OSError):
        lines = map(str.split, file.read_text(errors="replace").splitlines())
        return {words[0]: int(words[1]) for words in lines if words[1:] and words[1].isdigit()}
    return {}
