"""The entrypoints of Ray's jobs in this pod: it measures their memory, and ends what they leave."""

from __future__ import annotations

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.memory import numbers_in
from rayhelm.in_pod.supervisor.plan import CUT_OFF
from rayhelm.in_pod.supervisor.processes import Process

_CONFIG_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
_OUR_MARK, _RETRY_MARK = "rayhelm/run-uid", "rayhelm/has-retries"
_MOST_REMEMBERED = 200


class Driver:
    def __init__(self, metadata: dict[str, str]) -> None:
        self.is_ours, self.has_retries = _OUR_MARK in metadata, _RETRY_MARK in metadata
        self.pids: list[int] = []
        self.supervisor: Process | None = None
        """Ray's actor, which started the entrypoint and ends once that has."""
        self.began = time.monotonic()
        self.now = self.peak = self.seconds = 0

    def kill(self) -> None:
        for pid in self.pids:
            Process(pid).send(signal.SIGKILL)


class Drivers:
    def __init__(self) -> None:
        self.by_job: dict[str, Driver] = {}
        self._job_of: dict[int, str | None] = {}

    def look(self, logs: str) -> None:
        # Ray makes the folder for its first job.
        if Path(logs, "jobs").exists() or any(Path(logs).glob("job-driver-*")):
            self._follow(self._processes_by_job())

    @property
    def retried(self) -> list[str]:
        """The running jobs that another attempt would follow."""
        return [job for job, driver in self.by_job.items() if driver.has_retries and driver.pids]

    def end_retried(self, logs: str) -> None:
        for job in self.retried:
            with suppress(OSError), Path(logs, f"job-driver-{job}.log").open("a") as log:
                log.write(f"\nrayhelm: {CUT_OFF}\n")
            self.by_job[job].kill()

    def _processes_by_job(self) -> dict[str, list[int]]:
        """A process inherits its job in a variable, also when it leaves its parent's session."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
        known = self._job_of
        self._job_of = {pid: known[pid] if pid in known else self._meet(pid) for pid in pids}
        found: dict[str, list[int]] = {}
        for pid, job in self._job_of.items():
            if job:
                found.setdefault(job, []).append(pid)
        return found

    def _meet(self, pid: int) -> str | None:
        try:
            metadata = json.loads(Process(pid).environment()[_CONFIG_VARIABLE])["metadata"]
            job: str = metadata["job_submission_id"]
        except (KeyError, ValueError, TypeError):
            return None
        self.by_job.setdefault(job, Driver(metadata))
        return job

    def _follow(self, processes: dict[str, list[int]]) -> None:
        for job, driver in list(self.by_job.items()):
            driver.pids = pids = processes.get(job, [])
            if not pids:
                driver.now = 0
                if len(self.by_job) > _MOST_REMEMBERED:
                    del self.by_job[job]
                continue
            statuses = [numbers_in(Path(f"/proc/{pid}/status")) for pid in pids]
            # Libraries are shared with Ray's own processes, and do not count.
            driver.now = 1024 * sum(each.get("RssAnon:", 0) for each in statuses)
            driver.peak = max(driver.peak, driver.now)
            driver.seconds = int(time.monotonic() - driver.began)
            parents = {each.get("PPid:", 0) for each in statuses} - {0, 1, os.getpid(), *pids}
            if parents and not driver.supervisor:
                driver.supervisor = Process(parents.pop())
            if driver.is_ours and not (driver.supervisor and driver.supervisor.is_alive()):
                driver.kill()
