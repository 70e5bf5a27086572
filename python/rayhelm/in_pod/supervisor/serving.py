"""How a deleted pod of a RayService sees its requests out."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.leaving import start_drain
from rayhelm.in_pod.supervisor.node import Node, head_listens
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.in_pod.supervisor.processes import Init


def leave(plan: Plan, init: Init, node: Node) -> None:
    if not plan.is_head:
        if start_drain(plan, init, node):
            _serve_out(plan, init, node, is_draining=lambda: head_listens(plan.gcs_port))
    elif not plan.keeps_state:
        # Kubernetes sends requests to a deleted head for as long as no other pod is ready for them.
        _serve_out(plan, init, node, is_draining=lambda: False)
    elif _is_answering(plan):
        # The next head waits for this one to end.
        _close_websockets(plan)
        init.pause(1)


def _serve_out(plan: Plan, init: Init, node: Node, is_draining: Callable[[], bool]) -> None:
    """Keeps the pod while Serve's proxy answers, or the node drains.

    WebSockets are closed once no drain goes on, and any later ones just before the pod is killed.
    """
    last_call, has_closed = time.monotonic() + plan.grace_seconds - 10, False
    while node.is_alive():
        if time.monotonic() >= last_call or not (has_closed or is_draining()):
            _close_websockets(plan)
            has_closed = True
        if not (_is_answering(plan) or is_draining()):
            return
        init.pause(0.3)


def _is_answering(plan: Plan) -> bool:
    """Whether the proxy has a request, or has just had one."""
    with suppress(OSError, ValueError):
        return time.time() < int(Path(plan.busy_file).read_text())
    return False


def _close_websockets(plan: Plan) -> None:
    """Has the proxy close those that are open now."""
    with suppress(OSError):
        draft = Path(f"{plan.busy_file}.new")
        draft.write_text(f"{int(time.time()) + 1}\n")
        draft.replace(f"{plan.busy_file}.closing")
