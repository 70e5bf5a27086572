"""Hears what each waker says, on a connection that stays open."""

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from rayhelm.manifests.waker import CONTROL_PORT
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.state.pod import Pod

_RETRY_SECONDS = 0.5
_FIRST_ANSWER_SECONDS = 5


@dataclass(eq=False)
class WakerLink(Background):
    connections: RayConnections
    pod: Pod
    state: str = ""
    """`waiting`, `asked` or `relaying`. Empty while it cannot be reached."""
    has_tried: bool = False
    _writer: asyncio.StreamWriter | None = None

    def hand_over(self, head: str) -> None:
        if self._writer:
            self._writer.write(f"{self.pod.uid} {head}\n".encode())

    async def _run(self) -> None:
        while True:
            with suppress(OSError, ValueError):
                reader, self._writer = await self.connections.open(self.pod.ip, CONTROL_PORT)
                with closing(self._writer):
                    while line := await reader.readline():
                        self._set(line.decode().strip())
            self._writer = None
            self._set("")
            await asyncio.sleep(_RETRY_SECONDS)

    def _set(self, state: str) -> None:
        self.has_tried = True
        if state != self.state:
            self.state = state
            self.context.wake()


@dataclass(eq=False)
class WakerWatch:
    context: Context
    connections: RayConnections
    links: dict[str, WakerLink] = field(default_factory=dict)
    _first_look: float | None = None

    def awaits_first_answer(self) -> bool:
        """A new term would otherwise tell of each waker that it cannot be reached."""
        now = self.context.env.monotonic()
        self._first_look = self._first_look or now
        is_early = now - self._first_look < _FIRST_ANSWER_SECONDS
        return is_early and not all(link.has_tried for link in self.links.values())

    def states(self, pods: Sequence[Pod]) -> dict[str, str]:
        """Return the state of each that can be reached."""
        up = {p.name: p for p in pods if p.ip and p.started and p.is_live and not p.is_spent}
        for name in self.links.keys() - up.keys():
            self.links.pop(name).stop()
        for name, pod in up.items():
            if name not in self.links:
                self.links[name] = WakerLink(self.context, self.connections, pod)
        return {name: link.state for name, link in self.links.items() if link.state}

    def close(self) -> None:
        self.states(())
