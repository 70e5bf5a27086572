"""What only a head's supervisor does. The operator admits runs by its report of the memory."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.build_store import BuildStore
from rayhelm.in_pod.supervisor.dashboard import Dashboard
from rayhelm.in_pod.supervisor.drivers import Drivers
from rayhelm.in_pod.supervisor.memory import Memory, numbers_in
from rayhelm.in_pod.supervisor.node import Node, head_listens
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT, REPORT_FILE, Plan
from rayhelm.in_pod.supervisor.processes import Init, say

# The report is written anew only when a figure has moved this much.
_STEP_BYTES, _STEP_SECONDS = 8 * 2**20, 5


class Head:
    def __init__(self, plan: Plan, init: Init, node: Node) -> None:
        open_build_store(plan)
        self._init, self._node = init, node
        self._dashboard = Dashboard()
        self._report = ""
        # Its workers then go on without it. Once back, it would call them dead.
        self.is_outlived = bool(plan.keeps_state or plan.hook_path)
        node.on_dashboard = self._dashboard.remember

    def report_started(self, plan: Plan) -> None:
        client_port = plan.client_port if "client_proxy" in self._node.vital else None
        for port in filter(None, (client_port, plan.runtime_env_port, plan.agent_http_port)):
            # Bounded, because a script of the user's may have moved the port.
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and self._node.is_alive() and not head_listens(port):
                self._init.pause(0.1)
        Path(plan.started_file).touch()

    def look(self, drivers: Drivers, memory: Memory) -> None:
        self._dashboard.keep_running(self._init)
        with suppress(OSError, ValueError, KeyError):
            if (report := json.dumps(_measure(drivers, memory))) != self._report:
                draft = Path(self._node.logs, f".{REPORT_FILE}")
                draft.write_text(report)
                draft.replace(draft.with_name(REPORT_FILE))
                self._report = report


def open_build_store(plan: Plan) -> None:
    try:
        if plan.builds_program:
            BuildStore(plan.builds_program, notes=Path(sys.argv[1]).parent)
    except OSError as error:
        if plan.has_packages:
            say(f"rayhelm: `packages` needs the head's port {BUILDS_PORT}: {error}.")
            os._exit(1)


def use_of(memory: Memory) -> int:
    """Without the cache of files, which gives way."""
    total, prefix = ("memory.current", "") if memory.is_v2 else ("memory.usage_in_bytes", "total_")
    parts = numbers_in(memory.folder / "memory.stat")
    cache = parts[f"{prefix}inactive_file"] + parts[f"{prefix}active_file"]
    return int((memory.folder / total).read_text()) - cache


def limit_of(memory: Memory) -> int:
    """Without one of its own, it may fill the machine."""
    file = memory.folder / ("memory.max" if memory.is_v2 else "memory.limit_in_bytes")
    own, machine = file.read_text().strip(), numbers_in(Path("/proc/meminfo"))
    if own.isdigit() and int(own) < 1024 * machine["MemTotal:"]:
        return int(own)
    return use_of(memory) + 1024 * machine["MemAvailable:"]


def _measure(drivers: Drivers, memory: Memory) -> dict[str, object]:
    by_job = {
        job: [_rounded(x.now), _rounded(x.peak), x.seconds - x.seconds % _STEP_SECONDS]
        for job, x in drivers.by_job.items()
    }
    sizes = {"limit": _rounded(limit_of(memory)), "used": _rounded(use_of(memory))}
    return {**sizes, "lastKill": memory.last_kill, "drivers": by_job}


def _rounded(size: int) -> int:
    return -(-size // _STEP_BYTES) * _STEP_BYTES
