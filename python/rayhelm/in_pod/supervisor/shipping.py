"""Keeps the program of `storage` running, and gives it time at the pod's end."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress

from rayhelm.in_pod.supervisor.plan import CODE_VARIABLE, LAUNCHER
from rayhelm.in_pod.supervisor.processes import Init, Process, say

_RESTART_SECONDS = 5
_LAST_ROUND_SECONDS = 10


class Shipping:
    def __init__(self, program: str, init: Init, raylet: Process, logs: str) -> None:
        """On Ray's own Python and environment, which have the libraries and the credentials."""
        self._child: subprocess.Popen[bytes] | None = None
        words = [raylet.worker_python(), "-c", LAUNCHER, logs, str(raylet.pid)]
        environment = {**os.environ, **raylet.environment(), CODE_VARIABLE: program}

        def keep_running() -> None:
            try:
                while True:
                    self._child = init.spawn(words, env=environment)
                    self._child.wait()
                    time.sleep(_RESTART_SECONDS)
            except OSError as error:
                say(f"No logs go to the storage: {error}")

        threading.Thread(target=keep_running, daemon=True).start()

    def warn_of_end(self) -> None:
        if self._child:
            self._child.send_signal(signal.SIGUSR1)

    def finish(self) -> None:
        if child := self._child:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_LAST_ROUND_SECONDS)
