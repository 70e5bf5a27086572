"""In place of `main`, in the pod that tries a next head's `packages`. It starts no Ray."""

from __future__ import annotations

import os
from contextlib import suppress

from rayhelm.in_pod.supervisor.commands import Commands
from rayhelm.in_pod.supervisor.head import open_build_store
from rayhelm.in_pod.supervisor.node import Node
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.in_pod.supervisor.processes import Init, PodDeleted


def main(plan: Plan, login: str) -> None:
    init = Init()
    open_build_store(plan)
    (commands := Commands(plan, login, init, Node())).start()
    with suppress(PodDeleted):
        while commands.is_alive():
            init.pause(0.05)
    os._exit(commands.exit_code)
