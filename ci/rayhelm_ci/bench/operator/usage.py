"""CPU and memory of processes. The local cluster's containers share this machine's kernel."""

import contextlib
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path

import psutil

from rayhelm_ci.common import ScriptError

MIB = 2**20


def processes_in(container_ids: Collection[str]) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError):
            cgroups = Path(f"/proc/{process.pid}/cgroup").read_text()
            if any(container in cgroups for container in container_ids):
                found.append(process)
    if not found:
        raise ScriptError("The pods' processes are not in /proc. Run this on Linux, as root.")
    return found


def cpu_seconds(process: psutil.Process) -> float:
    # Linux's id for a process's CPU clock. It counts nanoseconds, and /proc only hundredths.
    return time.clock_gettime(~process.pid << 3 | 2)


def cpu_percents(processes: Sequence[psutil.Process], seconds: float) -> list[float]:
    """Each one's share of a core over the same coming seconds."""
    began, before = time.monotonic(), [cpu_seconds(process) for process in processes]
    time.sleep(seconds)
    passed = time.monotonic() - began
    return [100 * (cpu_seconds(p) - was) / passed for p, was in zip(processes, before, strict=True)]


def resident_mib(process: psutil.Process) -> float:
    return process.memory_info().rss / MIB


def peak_mib(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def proportional_mib(processes: list[psutil.Process]) -> float:
    """A page that several processes share is split between them."""
    if sys.platform != "linux":
        raise ScriptError("Only Linux tells how much memory processes share.")
    return sum(process.memory_full_info().pss for process in processes) / MIB
