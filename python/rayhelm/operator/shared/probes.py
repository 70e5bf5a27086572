"""Knocks at pods, again and again, to learn whether their machines are there."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rayhelm.operator.runtime.background import Background
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.state.pod import Pod

_SHORTEST_PAUSE_SECONDS, _PROBES_PER_SECOND = 1, 50


@dataclass(eq=False)
class Probe(Background):
    connections: RayConnections
    ip: str
    port: int
    pause: Callable[[], float]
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
            await asyncio.sleep(self.pause())


@dataclass(eq=False)
class Probes:
    context: Context
    connections: RayConnections
    _by_pod: dict[str, Probe] = field(default_factory=dict)

    def of(self, pods: Sequence[Pod], port: int) -> dict[str, Probe]:
        """By the pod's name. Those of all other pods stop."""
        for name in self._by_pod.keys() - {pod.name for pod in pods}:
            self._by_pod.pop(name).stop()
        for pod in (each for each in pods if each.name not in self._by_pod):
            self._by_pod[pod.name] = Probe(
                self.context, self.connections, pod.ip, port, self._pause
            )
        return self._by_pod

    def close(self) -> None:
        self.of((), 0)

    def _pause(self) -> float:
        return max(len(self._by_pod) / _PROBES_PER_SECOND, _SHORTEST_PAUSE_SECONDS)
