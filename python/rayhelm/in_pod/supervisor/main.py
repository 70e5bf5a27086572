"""Runs the setup commands, starts Ray, and ends when one of Ray's processes does.

The operator shows the last line that starts with "rayhelm:", and the output before it.
"""

from __future__ import annotations

import os
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from rayhelm.in_pod.supervisor.commands import Commands
from rayhelm.in_pod.supervisor.drivers import Drivers
from rayhelm.in_pod.supervisor.fence import Fence
from rayhelm.in_pod.supervisor.memory import Memory
from rayhelm.in_pod.supervisor.node import HEAD, Node
from rayhelm.in_pod.supervisor.plan import CUT_OFF, Plan
from rayhelm.in_pod.supervisor.processes import Init, PodDeleted, Process, say
from rayhelm.in_pod.supervisor.shortcuts import Shortcuts

# Only a pod that needs one of these carries it.
if TYPE_CHECKING:
    from rayhelm.in_pod.supervisor.head import Head
    from rayhelm.in_pod.supervisor.shipping import Shipping


def main(plan: Plan, login: str, kind: type[Node] = Node) -> NoReturn:
    node, init, shipping = kind(), Init(), None
    head = _head(plan, init, node) if plan.is_head else None
    try:
        if not plan.usage_stats:
            _prevent_cloud_probes()
        commands = Commands(plan, login, init, node)
        raylet = _start_ray(plan, init, node, commands)
        if plan.storage_program:
            shipping = _shipping(plan.storage_program, init, raylet, node)
        if not plan.blocks:
            _await_commands(init, node, commands)
        if head:
            head.report_started(plan)
        code, last_lines = _watch(plan, init, node, head)
    except PodDeleted:
        if shipping:
            shipping.warn_of_end()
        _leave(plan, init, node)
        code, last_lines = 0, []
    if shipping:
        shipping.finish()
    _end(code, *last_lines)


def _head(plan: Plan, init: Init, node: Node) -> Head:
    from rayhelm.in_pod.supervisor.head import Head

    return Head(plan, init, node)


def _shipping(program: str, init: Init, raylet: Process, node: Node) -> Shipping:
    from rayhelm.in_pod.supervisor.shipping import Shipping

    return Shipping(program, init, raylet, node.logs)


def _leave(plan: Plan, init: Init, node: Node) -> None:
    if plan.hook_path:
        from rayhelm.in_pod.supervisor.serving import leave
    else:
        from rayhelm.in_pod.supervisor.leaving import leave
    leave(plan, init, node)


def _prevent_cloud_probes() -> None:
    """Without this file Ray probes the clouds' metadata addresses."""
    try:
        if not (file := Path.home() / "ray_bootstrap_config.yaml").exists():
            file.write_text("{}\n")
    except OSError:
        _end(1, f"rayhelm: cannot write to {Path.home()}.")


def _start_ray(plan: Plan, init: Init, node: Node, commands: Commands) -> Process:
    commands.start()
    raylet = _await_raylet(init, node, commands)
    threading.Thread(target=Shortcuts(raylet).take, args=[plan], daemon=True).start()
    return raylet


def _await_commands(init: Init, node: Node, commands: Commands) -> None:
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
        init.pause(0.03)
    return raylet


def _are_running(commands: Commands) -> bool:
    """Ends the pod if one has failed."""
    if not (is_running := commands.is_alive()) and commands.exit_code:
        _end(commands.exit_code)
    return is_running


def _watch(plan: Plan, init: Init, node: Node, head: Head | None) -> tuple[int, list[str]]:
    """Until Ray has ended. Returns the exit code and the last words."""
    memory, drivers = Memory(), Drivers()
    fence = Fence() if head else Fence((HEAD, plan.gcs_port))
    is_outlived = head and head.is_outlived
    while not (ended := [name for name in node.vital if not node.is_alive(name)]):
        drivers.look(node.logs)
        if fence.is_due(is_outlived or bool(drivers.retried)):
            drivers.end_retried(node.logs)
            if is_outlived:
                return 1, [f"rayhelm: {CUT_OFF}"]
        memory.look()
        if head:
            head.look(drivers, memory)
        init.pause(0.25)
    if node.search_log("raylet", "The node is drained"):
        return 0, ["rayhelm: Ray has drained this node."]
    cause = f"rayhelm: Ray's {ended[0].replace('_', ' ')} has ended.{memory.acquittal()}"
    return 1, [*node.last_errors(ended[0]), cause]


def _end(code: int, *last_lines: str) -> NoReturn:
    """At once, so that no thread has the last word."""
    say(*last_lines)
    os._exit(code)
