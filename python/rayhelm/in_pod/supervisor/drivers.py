"""The entrypoints of Ray's jobs in this pod: it measures their memory, and ends what they leave.

The operator reads the report through Ray's dashboard, and admits runs by it.
"""

from __future__ import annotations

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.processes import Process

REPORT_FILE = "rayhelm-drivers.json"
_CONFIG_VARIABLE, _OUR_MARK = "RAY_JOB_CONFIG_JSON_ENV_VAR", "rayhelm/run-uid"
_MOST_REMEMBERED = 200
# The report is written anew only when a figure has moved this much.
_STEP_BYTES, _STEP_SECONDS = 8 * 2**20, 5
# For each version of cgroups: the limit, the use, the cache in that, and the count of kills.
_CGROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat", "", "memory.events"),
    (
        *(f"memory/memory.{name}" for name in ("limit_in_bytes", "usage_in_bytes", "stat")),
        *("total_", "memory/memory.oom_control"),
    ),
)


class Driver:
    def __init__(self, is_ours: bool) -> None:
        self.is_ours = is_ours
        self.supervisor: Process | None = None
        """Ray's actor, which started the entrypoint and ends once that has."""
        self.began = time.monotonic()
        self.now = self.peak = self.seconds = 0


class Drivers:
    def __init__(self, is_head: bool, cgroup: str = "/sys/fs/cgroup") -> None:
        self._is_head, self._cgroup = is_head, Path(cgroup)
        self._drivers: dict[str, Driver] = {}
        self._job_of: dict[int, str | None] = {}
        self._kills: tuple[int | None, float] = None, 0
        self._report = ""

    def look(self, logs: str) -> None:
        # Ray makes the folder for its first job.
        if Path(logs, "jobs").exists() or any(Path(logs).glob("job-driver-*")):
            self._follow(self._processes_by_job())
        with suppress(OSError, ValueError, KeyError):
            if self._is_head and (report := json.dumps(self._measure())) != self._report:
                draft = Path(logs, f".{REPORT_FILE}")
                draft.write_text(report)
                draft.replace(Path(logs, REPORT_FILE))
                self._report = report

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
        self._drivers.setdefault(job, Driver(_OUR_MARK in metadata))
        return job

    def _follow(self, by_job: dict[str, list[int]]) -> None:
        for job, driver in list(self._drivers.items()):
            pids = by_job.get(job, [])
            if not pids:
                driver.now = 0
                if len(self._drivers) > _MOST_REMEMBERED:
                    del self._drivers[job]
                continue
            statuses = [_numbers(Path(f"/proc/{pid}/status")) for pid in pids]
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

    def _measure(self) -> dict[str, object]:
        limit, used, kills = self._memory()
        if self._kills[0] != kills:
            self._kills = kills, 0 if self._kills[0] is None else time.time()
        drivers = {
            job: [_rounded(x.now), _rounded(x.peak), x.seconds - x.seconds % _STEP_SECONDS]
            for job, x in self._drivers.items()
        }
        return {
            "limit": limit,
            "used": _rounded(used),
            "lastKill": self._kills[1],
            "drivers": drivers,
        }

    def _memory(self) -> tuple[int, int, int]:
        """The container's. Without a limit of its own, it may fill the machine."""
        is_v2 = (self._cgroup / "memory.max").exists()
        limit, usage, stat, prefix, events = _CGROUP_FILES[0 if is_v2 else 1]
        cache, machine = _numbers(self._cgroup / stat), _numbers(Path("/proc/meminfo"))
        used = int((self._cgroup / usage).read_text())
        used -= cache[f"{prefix}inactive_file"] + cache[f"{prefix}active_file"]
        most = (self._cgroup / limit).read_text().strip()
        kills = _numbers(self._cgroup / events).get("oom_kill", 0)
        if most.isdigit() and int(most) < 1024 * machine["MemTotal:"]:
            return int(most), used, kills
        return _rounded(used + 1024 * machine["MemAvailable:"]), used, kills


def _numbers(file: Path) -> dict[str, int]:
    """Of lines such as `RssAnon: 120 kB`. A process may have ended meanwhile."""
    with suppress(OSError):
        lines = map(str.split, file.read_text(errors="replace").splitlines())
        return {words[0]: int(words[1]) for words in lines if words[1:] and words[1].isdigit()}
    return {}


def _rounded(size: int) -> int:
    return -(-size // _STEP_BYTES) * _STEP_BYTES
