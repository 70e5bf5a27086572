"""Runs the setup commands and the start commands, each in a login shell of its own."""

from __future__ import annotations

import os
import subprocess
import threading
from pathlib import Path

from rayhelm.in_pod.supervisor.node import IS_IPV6, Node
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.in_pod.supervisor.processes import Init, Process, say
from rayhelm.in_pod.supervisor.shortcuts import QUICK_COMMAND, SHARING_AGENT

_CALLBACK = "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"


class Commands(threading.Thread):
    """In a thread, because a raylet needs looking after before `ray start` has returned."""

    def __init__(self, plan: Plan, login: str, init: Init, node: Node) -> None:
        super().__init__(daemon=True)
        self._plan, self._login, self._init, self._node = plan, login, init, node
        self.exit_code = 1

    def run(self) -> None:
        # As the container was given it: Python adds a locale to `os.environ`.
        given = Process(os.getpid()).environment()
        given["RAYHELM_PATH"] = given.get("PATH", os.defpath)
        code = 0
        if self._plan.has_packages:
            from rayhelm.in_pod.supervisor.packages import install

            code = install(self._run, given)
        self.exit_code = code or self._run_all("setup", self._plan.setup_commands, given)
        if not self.exit_code:
            if self._plan.has_peers:
                from rayhelm.in_pod.supervisor.peers import await_peers

                await_peers()
            for_start = {**given, **_start_variables(self._plan)}
            self.exit_code = self._run_all("start", self._plan.start_commands, for_start)

    def _run_all(self, kind: str, commands: list[list[str]], environment: dict[str, str]) -> int:
        for number, (brief, *forms) in enumerate(commands, 1):
            if code := self._run({**environment, "RAYHELM_COMMAND": forms[-1 if IS_IPV6 else 0]}):
                failure = f"rayhelm: {kind} command {number} failed with exit code {code}: {brief}"
                say(*self._node.last_errors("raylet"), failure)
                return code
        return 0

    def _run(self, environment: dict[str, str]) -> int:
        shell = ["bash", "--login", "--noprofile", "-i", "-c", self._login]
        try:
            code = self._init.spawn(shell, env=environment, stderr=subprocess.DEVNULL).wait()
        except (OSError, ValueError) as error:
            say(str(error))
            return 126
        return code if code >= 0 else 128 - code


def _start_variables(plan: Plan) -> dict[str, str]:
    """Not for a setup command, which may ask whether there is a `ray`, or look at PYTHONPATH."""
    variables = {"RAYHELM_QUICK_START": _quick_start(plan)}
    if plan.shares_builds:
        variables["RAYHELM_AGENT"] = SHARING_AGENT
    if plan.is_default_start and not os.environ.get("RAYHELM_PLAIN_START"):
        variables["RAYHELM_CONDA_BASE"] = str(Path.home() / "anaconda3")
    if plan.hook_path:
        variables["RAYHELM_HOOK_FOLDER"] = str(Path(plan.hook_path).parent)
        variables["RAYHELM_BUSY_FILE"] = plan.busy_file
        # Our hook calls the user's, whether the spec or the image names that.
        variables["RAYHELM_OWN_CALLBACK"] = os.environ.get(_CALLBACK, "")
        variables[_CALLBACK] = f"{Path(plan.hook_path).stem}.middlewares"
    return variables


def _quick_start(plan: Plan) -> str:
    if plan.is_head and plan.is_default_start and not plan.blocks:
        from rayhelm.in_pod.supervisor.head_shortcuts import QUICK_HEAD_START

        return QUICK_HEAD_START
    return QUICK_COMMAND
