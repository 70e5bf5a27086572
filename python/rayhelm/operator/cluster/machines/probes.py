"""Asks the machines that Kubernetes no longer hears, and a few others, whether they are there."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from rayhelm.operator.cluster.machines.echo import Echo
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.pod import Pod

_PAUSE_SECONDS = 1
_MOST_CONTROLS = 3


@dataclass(eq=False)
class Probe(Background):
    connections: RayConnections
    ip: str
    port: int
    has_tried: bool = False
    is_listening: bool | None = None
    silent_since: float | None = None

    async def _run(self) -> None:
        while True:
            began, before = self.context.env.now(), (self.has_tried, self.is_listening)
            self.is_listening = await self.connections.is_listening(self.ip, self.port)
            is_there = self.is_listening is not None
            self.silent_since = None if is_there else self.silent_since or began
            self.has_tried = True
            if before != (True, self.is_listening):
                self.context.wake()
            await asyncio.sleep(_PAUSE_SECONDS)


@dataclass(eq=False)
class Probes:
    context: Context
    connections: RayConnections
    _by_address: dict[str, Probe] = field(default_factory=dict)

    def echoes(self, pods: Sequence[Pod], port: int) -> dict[str, Echo | None]:
        """By machine. None until its first probe has ended."""
        asked = _pods_to_ask(pods)
        for ip in self._by_address.keys() - {pod.ip for pod in asked}:
            self._by_address.pop(ip).stop()
        found: dict[str, Echo | None] = {}
        for pod in asked:
            if (probe := self._by_address.get(pod.ip)) is None:
                probe = Probe(self.context, self.connections, pod.ip, port)
                self._by_address[pod.ip] = probe
            echo = Echo(probe.silent_since, bool(probe.is_listening), is_control=not pod.is_unheard)
            found[pod.machine] = echo if probe.has_tried else None
        return found

    def close(self) -> None:
        self.echoes((), 0)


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
