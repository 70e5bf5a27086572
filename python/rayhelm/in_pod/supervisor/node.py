"""Ray in this pod: its processes, its ports and its logs."""

from __future__ import annotations

import os
import re
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.processes import Process, processes

HEAD = os.environ.get("RAY_HEAD_IP", "")
IS_IPV6 = ":" in HEAD


class Node:
    def __init__(self) -> None:
        self.vital: dict[str, Process] = {}
        """The pod ends when one of these does."""
        self.on_dashboard: Callable[[Process], None] = lambda _: None
        self.logs = "/tmp/ray/session_latest/logs"

    def find_raylet(self) -> Process | None:
        """Takes note of Ray's other processes too."""
        for process in processes():
            if process.name in ("raylet", "gcs_server"):
                self._note(process.name, process)
                self.logs = process.flag("--log_dir=") or self.logs
            elif {"ray.util.client.server", "--mode=proxy"} <= set(process.words):
                self._note("client_proxy", process)
            elif process.runs("/ray/dashboard/dashboard.py"):
                self.on_dashboard(process)
            elif process.runs("/ray/_private/log_monitor.py"):
                # It outlives a raylet that crashed too soon to be seen.
                self.logs = process.flag("--logs-dir=") or self.logs
        return self.vital.get("raylet")

    def _note(self, name: str, process: Process) -> None:
        # For a moment, a child that it forks looks the same.
        if not self.is_alive(name):
            self.vital[name] = process

    def is_alive(self, name: str = "raylet") -> bool:
        return name in self.vital and self.vital[name].is_alive()

    def search_log(self, name: str, pattern: str) -> list[str]:
        """The last two matches."""
        with suppress(OSError), Path(self.logs, f"{name}.out").open(errors="replace") as log:
            matches = filter(None, map(re.compile(pattern).search, log))
            return [match[0] for match in deque(matches, maxlen=2)]
        return []

    def last_errors(self, name: str) -> list[str]:
        """Ray's logs go with the pod, and its processes say only there why they ended."""
        return self.search_log(name, r"^\[[^]]* [EC] \d+ \d+\].*")


def head_listens(port: int) -> bool:
    # A name in bytes needs no codec, whose files a setup command may have replaced.
    with suppress(OSError), socket.create_connection((HEAD.encode(), port), 3):  # type: ignore[arg-type]
        return True
    return False
