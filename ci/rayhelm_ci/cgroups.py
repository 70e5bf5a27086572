"""Version 1 cgroups for the sandbox. They lie below this process's, so that its limits hold."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_CONTROLLERS = ("cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids")
_JOIN = 'until [ "$1" = -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'


def own() -> list[Path]:
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        if (name := names.removeprefix("name=").split(",")[0]) in (*_CONTROLLERS, "systemd"):
            found.append(_ROOT / name / path.lstrip("/"))
    return found


def make(parents: Sequence[Path], name: str) -> list[Path]:
    for parent in parents:
        (cgroup := parent / name).mkdir(exist_ok=True)
        if (cgroup / "cpu.shares").exists():
            # At the default of 1024, all the pods together would weigh as one busy process.
            (cgroup / "cpu.shares").write_text("8192")
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (parent / setting).exists():
                (cgroup / setting).write_text((parent / setting).read_text())
    return [parent / name for parent in parents]


def joining(cgroups: Sequence[Path]) -> list[str]:
    """The words that run the command after them in those cgroups."""
    return ["sh", "-c", _JOIN, "sh", *map(str, cgroups), "--"]


def remove(cgroups: Sequence[Path]) -> None:
    # A cgroup is busy until the kernel has finished with its last process.
    deadline = time.monotonic() + 10
    while any(cgroup.exists() for cgroup in cgroups) and time.monotonic() < deadline:
        for cgroup in cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                with contextlib.suppress(OSError):
                    Path(folder).rmdir()
        time.sleep(0.1)
