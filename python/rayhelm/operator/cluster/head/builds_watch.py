"""Hears from the head which builds of `packages` it has, and remembers them for the next head."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from pydantic import ValidationError

from rayhelm.api import labels
from rayhelm.api.packages import Build, Inheritance, merged_builds
from rayhelm.in_pod.supervisor.messages import LENGTH_BYTES, encoded
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.builds import recorded_builds
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.state.pod import Pod

_RETRY_SECONDS = 0.5
_LONGEST_MESSAGE = 2**20


@dataclass(eq=False)
class BuildsLink(Background):
    connections: RayConnections
    head: str
    token: str
    builds: Sequence[Build] = ()
    is_building: bool = False

    async def _run(self) -> None:
        while True:
            with suppress(OSError, EOFError, ValueError, TypeError):
                reader, writer = await self.connections.open(self.head, BUILDS_PORT)
                with closing(writer):
                    writer.write(encoded({"token": self.token, "ask": "watch"}))
                    while (size := int(await reader.readexactly(LENGTH_BYTES))) < _LONGEST_MESSAGE:
                        reports = json.loads(await reader.readexactly(size))
                        self.builds = [Build.model_validate(x) for x in reports if "versions" in x]
                        self.is_building = len(self.builds) < len(reports)
                        self.context.wake()
            await asyncio.sleep(_RETRY_SECONDS)


class BuildsWatch:
    def __init__(self, context: Context, connections: RayConnections) -> None:
        self._context, self._connections = context, connections
        self._link: BuildsLink | None = None
        self.builds = merged_builds(recorded_builds(context.resource), _inherited(context))

    @property
    def is_building(self) -> bool:
        return self._link is not None and self._link.is_building

    def look(self, head: Pod | None, token: str | None) -> None:
        """`head` is None unless one with `packages` runs."""
        if link := self._link:
            self.builds = merged_builds(link.builds, self.builds)
            if not head or (link.head, link.token) != (head.ip, token or ""):
                self.close()
        if head and not self._link:
            self._link = BuildsLink(self._context, self._connections, head.ip, token or "")

    def close(self) -> None:
        if self._link:
            self._link.stop()
        self._link = None


def _inherited(context: Context) -> list[Build]:
    note = context.resource["metadata"].get("annotations", {}).get(labels.INHERITED_BUILDS)
    with suppress(ValidationError):
        return Inheritance.model_validate_json(note).builds if note else []
    return []
