"""Asks the machines that Kubernetes no longer hears, and a few others, whether they are there."""

from collections.abc import Sequence
from itertools import islice

from rayhelm.operator.cluster.machines.echo import Echo
from rayhelm.operator.shared.probes import Probes
from rayhelm.state.pod import Pod

_MOST_CONTROLS = 3


def echoes_of(pods: Sequence[Pod], port: int, probes: Probes) -> dict[str, Echo | None]:
    """By machine. None until its first probe has ended."""
    asked = _pods_to_ask(pods)
    by_pod, found = probes.of(asked, port), dict.fromkeys(pod.machine for pod in asked)
    for pod in asked:
        if (probe := by_pod[pod.name]).has_tried:
            is_control = not pod.is_unheard
            found[pod.machine] = Echo(probe.silent_since, bool(probe.is_listening), is_control)
    return found


def _pods_to_ask(pods: Sequence[Pod]) -> list[Pod]:
    """One for each machine: its head, if it has one."""
    if not any(pod.is_unheard and not pod.is_lost for pod in pods):
        return []
    running = [pod for pod in pods if pod.ip and pod.started and not pod.is_lost]
    running.sort(key=lambda pod: (pod.is_head, bool(pod.deadline), pod.name))
    doubted = {pod.machine: pod for pod in running if pod.is_unheard}
    others = [pod for pod in running if pod.machine not in doubted and pod.is_live]
    # A policy may let us reach only the head, which then says nothing of our way to a worker.
    workers = [pod for pod in others if not pod.is_head]
    controls = {pod.machine: pod for pod in workers or others}
    return [*doubted.values(), *islice(controls.values(), _MOST_CONTROLS)]
