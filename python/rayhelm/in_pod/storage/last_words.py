"""What a worker process wrote last, when it has crashed or its pod is ending."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from rayhelm.in_pod.storage.job_logs import read_at
from rayhelm.in_pod.storage.layout import Settings, workers_folder
from rayhelm.in_pod.supervisor.processes import Process

_TAIL_BYTES = 32 * 2**10
_WORKER = re.compile(r"worker-(\w+)-(\w{8})-(\d+)\.err")
# Ray writes these for itself. The first names the driver of a process that started without one.
_DRIVER = re.compile(rb"^:job_id:(\w{8})$", re.MULTILINE)
_MARK = re.compile(rb"^:(job_id|task_name|actor_name):.*\n", re.MULTILINE)
# In a process's own log, once it has taken leave of the raylet.
_FAREWELL = b"Client::Disconnect,"


class LastWords:
    def __init__(self, settings: Settings, pod: str, logs: Path, raylet: Process) -> None:
        self._settings, self._pod, self._logs, self._raylet = settings, pod, logs, raylet
        self._settled: set[str] = set()
        self._was_idle: dict[str, bool] = {}
        self._sent: dict[str, int] = {}
        self.pod_is_ending = False

    def unsent(self) -> Iterator[tuple[str, bytes]]:
        """Keys and contents. One counts as sent when the next is asked for."""
        for name in set(os.listdir(self._logs)) - self._settled:  # noqa: PTH208 (it is faster)
            if not (worker := _WORKER.fullmatch(name)):
                self._settled.add(name)
            elif (process := Process(int(worker[3]))).words:
                self._was_idle[name] = process.words[0].startswith("ray::IDLE")
                if self.pod_is_ending and not self._was_idle[name]:
                    yield from self._note(worker, "was at work when its pod was ending")
            else:
                if self._has_crashed(worker):
                    yield from self._note(worker, "crashed or was killed")
                self._settled.add(name)

    def _has_crashed(self, worker: re.Match[str]) -> bool:
        if self._was_idle.get(worker[0]) and not self._raylet.is_alive():
            return False
        return _FAREWELL not in self._tail(f"python-core-worker-{worker[1]}_{worker[3]}.log")

    def _note(self, worker: re.Match[str], fate: str) -> Iterator[tuple[str, bytes]]:
        files = {"output": worker[0][:-3] + "out", "errors": worker[0]}
        tails = {kind: _MARK.sub(b"", self._tail(name)) for kind, name in files.items()}
        heading = f"rayhelm: Process {worker[3]} of pod {self._pod} {fate}. Its last"
        note = b"".join(
            f"{heading} {kind}:\n".encode() + tail.rstrip(b"\n") + b"\n"
            for kind, tail in tails.items()
            if tail
        )
        if note and self._sent.get(worker[0]) != hash(note):
            named = _DRIVER.search(read_at(self._logs / worker[0], 0, _TAIL_BYTES))
            driver = named[1].decode() if named else worker[2]
            folder = workers_folder(self._settings.cluster, self._settings.session, driver)
            yield f"{folder}/{self._pod}.{worker[3]}.log", note
            self._sent[worker[0]] = hash(note)

    def _tail(self, name: str) -> bytes:
        return read_at(self._logs / name, -_TAIL_BYTES, _TAIL_BYTES)
