"""What the operator and a pod's supervisor tell each other."""

from __future__ import annotations

from typing import NamedTuple

# The kubelet calls every end OOMKilled once the kernel has killed any process, however long ago.
NOT_FOR_MEMORY = "Memory was not the cause."
# By then a pod that is cut off has ended what may be started again elsewhere, with these words.
FENCE_SECONDS = 30
CUT_OFF = "Its node was cut off."
# In the head's folder of logs.
REPORT_FILE = "rayhelm-drivers.json"
# The program of `storage` travels in the environment, so that `ps` stays readable.
CODE_VARIABLE = "RAYHELM_STORAGE_CODE"
LAUNCHER = f"import os; exec(os.environ.pop({CODE_VARIABLE!r}))"
# Where the head hands out built packages, and the program that builds them.
BUILDS_PORT = 29368
# How that program's last words begin when it fails, and its exit code then.
NO_PACKAGES, HAS_SAID_WHY = "cannot install packages", 3


class Plan(NamedTuple):
    setup_commands: list[list[str]]
    """Each in brief, in full, and where that differs in its form for IPv6."""
    start_commands: list[list[str]]
    is_default_start: bool
    blocks: bool
    """The start commands last as long as Ray does."""
    is_head: bool
    has_peers: bool
    keeps_state: bool
    usage_stats: bool
    grace_seconds: int
    gcs_port: int
    client_port: int
    runtime_env_port: int | None
    agent_http_port: int | None
    may_pause_agent: bool
    started_file: str
    busy_file: str
    hook_path: str | None
    """In a RayService's pod, the module for Serve's proxy."""
    storage_program: str | None
    has_packages: bool
    shares_builds: bool
    """Of a run's `pip` or `uv`."""
    builds_program: str | None
    """In the head, which gives it to each pod that asks."""
