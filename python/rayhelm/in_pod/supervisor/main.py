"""Runs the setup commands, starts Ray, and ends when one of Ray's processes does.

The operator shows the last line that starts with "rayhelm:", and the output before it.
"""

import os
import threading
import time
from pathlib import Path
from typing import NoReturn

from rayhelm.in_pod.supervisor.commands import Commands
from rayhelm.in_pod.supervisor.drivers import Drivers
from rayhelm.in_pod.supervisor.leaving import leave
from rayhelm.in_pod.supervisor.memory import Memory
from rayhelm.in_pod.supervisor.node import Node, head_listens
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.in_pod.supervisor.processes import Init, PodDeleted, Process, say
from rayhelm.in_pod.supervisor.shortcuts import Shortcuts


def main(plan: Plan, login: str) -> NoReturn:
    init, node = Init(), Node()
    try:
        if not plan.usage_stats:
            _prevent_cloud_probes()
        _start_ray(plan, init, node, Commands(plan, login, init, node))
        if plan.is_head:
            _report_started(plan, init, node)
        _watch(plan, init, node)
    except PodDeleted:
        node.shipping.warn_of_end()
        leave(plan, init, node)
        node.shipping.finish()
        _end(0)


def _prevent_cloud_probes() -> None:
    """Without this file Ray probes the clouds' metadata addresses."""
    try:
        if not (file := Path.home() / "ray_bootstrap_config.yaml").exists():
            file.write_text("{}\n")
    except OSError:
        _end(1, f"rayhelm: cannot write to {Path.home()}.")


def _start_ray(plan: Plan, init: Init, node: Node, commands: Commands) -> None:
    commands.start()
    raylet = _await_raylet(init, node, commands)
    threading.Thread(target=Shortcuts(raylet).take, args=[plan], daemon=True).start()
    if plan.storage_program:
        node.shipping.start(plan.storage_program, init, raylet, node.logs)
    if not plan.blocks:
        while _are_running(commands):
            init.pause(0.05)
        node.find_raylet()


def _await_raylet(init: Init, node: Node, commands: Commands) -> Process:
    # A command that ends in "&" returns before Ray is up.
    deadline = time.monotonic() + 60
    while not (raylet := node.find_raylet()):
        if _are_running(commands):
            deadline = time.monotonic() + 60
        elif time.monotonic() > deadline:
            advice = "One of them must call `ray start`."
            _end(1, f"rayhelm: the start commands ended, but no raylet runs. {advice}")
        init.pause(0.1)
    return raylet


def _are_running(commands: Commands) -> bool:
    """Ends the pod if one has failed."""
    if not (is_running := commands.is_alive()) and commands.exit_code:
        _end(commands.exit_code)
    return is_running


def _report_started(plan: Plan, init: Init, node: Node) -> None:
    client_port = plan.client_port if "client_proxy" in node.vital else None
    for port in filter(None, (client_port, plan.runtime_env_port, plan.agent_http_port)):
        # Bounded, because a script of the user's may have moved the port.
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and node.is_alive() and not head_listens(port):
            init.pause(0.1)
    Path(plan.started_file).touch()


def _watch(plan: Plan, init: Init, node: Node) -> NoReturn:
    memory = Memory()
    drivers = Drivers(plan.is_head, memory)
    while not (ended := [name for name in node.vital if not node.is_alive(name)]):
        node.dashboard.keep_running(init)
        drivers.look(node.logs)
        init.pause(0.25)
    node.shipping.finish()
    if node.search_log("raylet", "The node is drained"):
        _end(0, "rayhelm: Ray has drained this node.")
    cause = f"rayhelm: Ray's {ended[0].replace('_', ' ')} has ended.{memory.acquittal()}"
    _end(1, *node.last_errors(ended[0]), cause)


def _end(code: int, *last_lines: str) -> NoReturn:
    """At once, so that no thread has the last word."""
    say(*last_lines)
    os._exit(code)
