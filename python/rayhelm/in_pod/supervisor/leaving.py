"""What a deleted pod does in its grace period."""

from __future__ import annotations

from rayhelm.in_pod.supervisor.node import HEAD, IS_IPV6, Node, head_listens
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.in_pod.supervisor.processes import Init, say
from rayhelm.in_pod.supervisor.shortcuts import Shortcuts


def leave(plan: Plan, init: Init, node: Node) -> None:
    if not plan.is_head and start_drain(plan, init, node):
        while node.is_alive() and head_listens(plan.gcs_port):
            init.pause(0.3)


def start_drain(plan: Plan, init: Init, node: Node) -> bool:
    """Lets running tasks finish. The raylet exits when they have. False if it has already."""
    if not (raylet := node.find_raylet()) or not raylet.is_alive():
        return False
    # Older Ray has the node's id only in its log.
    node_id = raylet.flag("--node_id=") or "".join(
        node.search_log("raylet", r"(?<=Raylet of id, )\w+")[-1:]
    )
    flags = {
        "address": f"[{HEAD}]:{plan.gcs_port}" if IS_IPV6 else f"{HEAD}:{plan.gcs_port}",
        "node-id": node_id,
        "reason": "DRAIN_NODE_REASON_PREEMPTION",
        "reason-message": "The pod was deleted.",
        "deadline-remaining-seconds": plan.grace_seconds,
    }
    say("rayhelm: draining")
    drain = ["drain-node", *(f"--{name}={value}" for name, value in flags.items())]
    try:
        init.spawn(Shortcuts(raylet).ray_command() + drain, env=raylet.environment())
    except OSError as error:
        say(f"Ray was not asked to drain: {error}")
    return True
