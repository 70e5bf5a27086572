"""Ray runs on without its dashboard, but takes no jobs. So one that ends is started again.

Running jobs belong to the raylet and its agent, and a new dashboard finds them as they were.
"""

from __future__ import annotations

import os
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.processes import Init, Process, processes, say


class Dashboard:
    def __init__(self) -> None:
        self._process: Process | None = None
        self._delay, self._started = 1, time.monotonic()
        self._due: float | None = None

    def remember(self, process: Process) -> None:
        if self._process and self._process.is_alive():
            return
        folder, log = (Path(os.path.realpath(f"/proc/{process.pid}/{x}")) for x in ("cwd", "fd/2"))
        environment = process.environment()
        if process.is_alive():
            self._process, self._environment = process, environment
            self._folder, self._log = folder, log
            # On the next free port it would be out of the Service's reach.
            retries = "--port-retries="
            self._words = [f"{retries}0" if x.startswith(retries) else x for x in process.words]

    def keep_running(self, init: Init) -> None:
        """The first wait lets the operator see the fault and report it."""
        if not self._process or self._process.is_alive():
            return
        now = time.monotonic()
        if self._due is None:
            delay = 1 if now - self._started > 120 else self._delay
            say(f"Ray's dashboard has ended. It starts again in {delay} s.")
            self._due, self._delay = now + delay, min(2 * delay, 60)
        elif now >= self._due:
            self._due, self._started = None, now
            with suppress(OSError):
                self._start(init)

    def _start(self, init: Init) -> None:
        # Its modules should end with it. One that hangs would hold its memory and its sockets.
        for module in processes():
            if module.flag("ray-dashboard-"):
                module.send(signal.SIGKILL)
        with ExitStack() as files:
            log = files.enter_context(self._log.open("ab")) if self._log.is_file() else None
            folder = self._folder if self._folder.is_dir() else None
            child = init.spawn(
                self._words, cwd=folder, env=self._environment, stdout=log, stderr=log
            )
        self._process = Process(child.pid)
