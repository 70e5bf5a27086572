"""The container's processes, and the duties of the first of them."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any


class Process:
    """It may end at any moment, so nothing here raises."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.name = self._read("comm").strip()
        self.words = self._read("cmdline").split("\0")[:-1]

    def is_alive(self) -> bool:
        return self._read("stat").rpartition(") ")[2][:1] not in ("", "Z")

    def environment(self) -> dict[str, str]:
        """Ours, if it cannot be read."""
        pairs = (each.partition("=") for each in self._read("environ").split("\0"))
        return {name: value for name, equals, value in pairs if name and equals} or dict(os.environ)

    def flag(self, start: str) -> str:
        return next((word[len(start) :] for word in self.words if word.startswith(start)), "")

    def worker_python(self) -> str:
        """Of a raylet."""
        return self.flag("--python_worker_command=").partition(" ")[0]

    def runs(self, script: str) -> bool:
        return any(word.startswith("/") and word.endswith(script) for word in self.words)

    def send(self, number: int) -> None:
        with suppress(OSError):
            os.kill(self.pid, number)

    def _read(self, name: str) -> str:
        try:
            return os.fsdecode(Path(f"/proc/{self.pid}/{name}").read_bytes())
        except OSError:
            return ""


def processes() -> list[Process]:
    """Those that have not ended."""
    found = (Process(int(each.name)) for each in Path("/proc").iterdir() if each.name.isdigit())
    return [each for each in found if each.words]


class PodDeleted(Exception):
    pass


class Init:
    """Starts children, reaps them and all orphans, and hears of the pod's deletion."""

    def __init__(self) -> None:
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        self._signals = [reader]
        signal.set_wakeup_fd(writer)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)

    def spawn(self, words: list[str], **options: Any) -> subprocess.Popen[bytes]:
        with self._lock:
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, **options)
            self._children[child.pid] = child
        return child

    def pause(self, seconds: float) -> None:
        """Raises `PodDeleted` as soon as that is so, and only once."""
        with self._lock, suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):  # type: ignore[attr-defined, unused-ignore]
                if child := self._children.pop(ended.si_pid, None):
                    child.wait()
                else:
                    os.waitpid(ended.si_pid, 0)
        if select.select(self._signals, [], [], seconds)[0]:
            self._signals = []
            raise PodDeleted


def say(*lines: str) -> None:
    """In one write, so that nothing of Ray's lands within a line."""
    os.write(1, os.fsencode("".join(f"{line}\n" for line in lines)))
