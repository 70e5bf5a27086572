"""What the operator tells a pod's supervisor."""

from __future__ import annotations

from typing import NamedTuple


class Plan(NamedTuple):
    setup_commands: list[list[str]]
    """Each in brief, in full, and where that differs in its form for IPv6."""
    start_commands: list[list[str]]
    is_default_start: bool
    blocks: bool
    """The start commands last as long as Ray does."""
    is_head: bool
    has_peers: bool
    has_redis: bool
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
