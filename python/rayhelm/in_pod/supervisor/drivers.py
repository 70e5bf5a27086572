"""The entrypoints of Ray's jobs in this pod: it measures their memory, and ends what they leave."""

from __future__ import annotations

import json
import os
import signal
import time
from pathlib import Path

from rayhelm.in_pod.supervisor.memory import numbers_in
from rayhelm.in_pod.supervisor.processes import Process

_CONFIG_VARIABLE, _OUR_MARK = "RAY_JOB_CONFIG_JSON_ENV_VAR", "rayhelm/run-uid"
_MOST_REMEMBERED = 200


class Driver:
    def __init__(self, is_ours: bool) -> None:
        self.is_ours = is_ours
        self.supervisor: Process | None = None
        """Ray's actor, which started the entrypoint and ends once that has."""
        self.began = time.monotonic()
        self.now = self.peak = self.seconds = 0


class Drivers:
    def __init__(self) -> None:
        self.by_job: dict[str, Driver] = {}
        self._job_of: dict[int, str | None] = {}

    def look(self, logs: str) -> None:
        # Ray makes the folder for its first job.
        if Path(logs, "jobs").exists() or any(Path(logs).glob("job-driver-*")):
            self._follow(self._processes_by_job())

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
        self.by_job.setdefault(job, Driver(_OUR_MARK in metadata))
        return job

    def _follow(self, processes: dict[str, list[int]]) -> None:
        for job, driver in list(self.by_job.items()):
            pids = processes.get(job, [])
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
                for pid in pids:
                    Process(pid).send(signal.SIGKILL)
