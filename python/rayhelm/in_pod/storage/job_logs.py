"""The logs of the jobs whose entrypoints run in this pod."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.storage.layout import PART_BYTES, Settings, job_folder, part_name
from rayhelm.in_pod.supervisor.processes import Process

_LOG = re.compile(r"job-driver-(.*)\.log", re.DOTALL)
_DRIVER = re.compile(r"python-core-driver-(\w{8})f+_(\d+)\.log")


class JobLogs:
    """`look` and `warn` have a thread of their own, which a slow storage does not hold up."""

    def __init__(self, settings: Settings, pod: str, logs: Path) -> None:
        self._settings, self._pod, self._logs = settings, pod, logs
        self._seen: set[str] = set()
        self._sent_bytes: dict[str, int] = {}
        self._new_drivers: dict[str, str] = {}
        self._warned: set[str] = set()

    def look(self) -> None:
        """Workers know a job only by its driver's number, and only a live driver knows both."""
        for name in set(os.listdir(self._logs)) - self._seen:  # noqa: PTH208 (it is faster)
            if log := _LOG.fullmatch(name):
                self._sent_bytes.setdefault(log[1], 0)
            elif driver := _DRIVER.fullmatch(name):
                with suppress(KeyError, TypeError, ValueError):
                    config = Process(int(driver[2])).environment()["RAY_JOB_CONFIG_JSON_ENV_VAR"]
                    job = json.loads(config)["metadata"]["job_submission_id"]
                    self._new_drivers[driver[1]] = job
            self._seen.add(name)

    def unsent(self) -> Iterator[tuple[str, bytes]]:
        """Keys and contents. One counts as sent when the next is asked for."""
        for driver, job in list(self._new_drivers.items()):
            yield self._key(job, f"{driver}.driver"), driver.encode()
            del self._new_drivers[driver]
        # A flood in one log must not keep the others waiting.
        for backlog, job in sorted(self._backlogs()):
            end = self._sent_bytes[job] + backlog
            while self._sent_bytes[job] < end:
                number = self._sent_bytes[job] // PART_BYTES
                part = read_at(self._path(job), number * PART_BYTES, PART_BYTES)
                if (reached := number * PART_BYTES + len(part)) <= self._sent_bytes[job]:
                    break
                yield self._key(job, part_name(self._pod, number)), part
                self._sent_bytes[job] = reached

    def warn(self, line: str) -> None:
        """Adds it once to each log that is not all sent. That is where its reader looks."""
        for _, job in self._backlogs():
            if job not in self._warned:
                self._warned.add(job)
                with suppress(OSError), self._path(job).open("ab") as log:
                    has_ended_line = read_at(self._path(job), -1, 1) == b"\n"
                    log.write(os.fsencode(f"{line}\n" if has_ended_line else f"\n{line}\n"))

    def _backlogs(self) -> Iterator[tuple[int, str]]:
        for job, sent in list(self._sent_bytes.items()):
            with suppress(OSError):
                if (size := self._path(job).stat().st_size) > sent:
                    yield size - sent, job

    def _path(self, job: str) -> Path:
        return self._logs / f"job-driver-{job}.log"

    def _key(self, job: str, name: str) -> str:
        return f"{job_folder(self._settings.cluster, self._settings.session, job)}/{name}"


def read_at(path: Path, start: int, most: int) -> bytes:
    """A negative `start` counts from the end. A file that has gone is empty."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(start if start >= 0 else max(0, file.seek(0, os.SEEK_END) + start))
        return file.read(most)
    return b""
