"""Beside a raylet, ships the pod's logs. In a pod of its own, only serves what is stored.

SIGUSR1 says that the pod will end, and SIGTERM asks for a last round.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.storage.job_logs import JobLogs
from rayhelm.in_pod.storage.last_words import LastWords
from rayhelm.in_pod.storage.layout import DAYS_FILE, SETTINGS_VARIABLE, SHIP_SECONDS, Settings
from rayhelm.in_pod.storage.pruning import history_days, prune
from rayhelm.in_pod.storage.server import Server
from rayhelm.in_pod.storage.stores import Claim, cause_of, open_store
from rayhelm.in_pod.supervisor.processes import Process, say

_LOOK_SECONDS = 0.2
_UPKEEP_SECONDS = 3600
_READER_IDLE_SECONDS = 600


class Shipper:
    def __init__(self, settings: Settings, pod: str, logs: Path, raylet: Process) -> None:
        self._settings = settings
        self.store = open_store(settings.root, settings.namespace)
        self._job_logs = JobLogs(settings, pod, logs)
        self.last_words = LastWords(settings, pod, logs, raylet)
        self._shipping, self._looking = threading.Lock(), threading.Lock()
        self._noted_days: int | None = None
        self._fault = ""

    def look(self) -> None:
        with self._looking, suppress(OSError):
            self._job_logs.look()
            if self._fault:
                self._job_logs.warn(f"rayhelm: {self._fault}")

    def ship(self) -> None:
        """All that is new. What fails is tried again in the next round."""
        with self._shipping:
            self.look()
            try:
                for source in (self._days, self._job_logs.unsent, self.last_words.unsent):
                    for key, content in source():
                        self.store.write(key, content)
            except Exception as error:  # Each cloud's library has errors of its own.
                self._note_fault(error)
            else:
                self._fault = ""

    def keep_up(self) -> None:
        # Written again, it shows other heads that this cluster is still there.
        self._noted_days = None
        self.ship()
        if isinstance(self.store, Claim):
            prune(self.store.folder)

    def _days(self) -> Iterator[tuple[str, bytes]]:
        """As a head's first write, it also finds a fault before any job has begun."""
        if self._settings.spec_file and (days := history_days(self._settings)) != self._noted_days:
            yield f"{self._settings.cluster}/{DAYS_FILE}", f"{days}\n".encode()
            self._noted_days = days

    def _note_fault(self, error: Exception) -> None:
        fault = (
            f"Logs cannot be written to the storage at {self._settings.root}: {cause_of(error)}. "
            "Check `storage` and the pods' rights there. The pod keeps trying while it lives."
        )
        if not self._fault:
            say(fault)
        self._fault = fault


def main() -> None:
    settings = Settings(**json.loads(os.environ[SETTINGS_VARIABLE]))
    if settings.session:
        _ship(settings, Path(sys.argv[1]), Process(int(sys.argv[2])))
    else:
        _serve_until_idle(settings)


def _ship(settings: Settings, logs: Path, raylet: Process) -> None:
    # Threads inherit this, so only the wait below hears them.
    signal.pthread_sigmask(signal.SIG_BLOCK, signals := {signal.SIGTERM, signal.SIGUSR1})
    shipper = Shipper(settings, os.environ["RAY_CLOUD_INSTANCE_ID"], logs, raylet)
    _repeat(shipper.look, _LOOK_SECONDS)
    _repeat(shipper.ship, SHIP_SECONDS)
    if settings.spec_file:
        _repeat(shipper.keep_up, _UPKEEP_SECONDS)
        try:
            _repeat(Server(settings, shipper.store, shipper.ship).serve_forever, 0)
        except OSError as error:
            say(f"The storage cannot be reached through this head: {cause_of(error)}.")
    heard = None
    while heard != signal.SIGTERM:
        heard = signal.sigwait(signals)
        shipper.last_words.pod_is_ending = True
        shipper.ship()


def _serve_until_idle(settings: Settings) -> None:
    """The command removes this pod, unless it is killed first."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = Server(settings, open_store(settings.root, settings.namespace), lambda: None)
    server.timeout = 1
    while time.monotonic() < server.last_call + _READER_IDLE_SECONDS:
        server.handle_request()


def _repeat(work: Callable[[], object], pause_seconds: float) -> None:
    def loop() -> None:
        while True:
            work()
            time.sleep(pause_seconds)

    threading.Thread(target=loop, daemon=True).start()
