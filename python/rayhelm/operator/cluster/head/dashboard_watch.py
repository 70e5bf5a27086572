"""Learns that a head's dashboard has ended, from an idle connection to it and with no polling."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from rayhelm.operator.runtime.background import Background

_RETRY_SECONDS, _UNREACHABLE_SECONDS = 0.5, 30


@dataclass(eq=False)
class DashboardWatch(Background):
    """A dashboard counts as down only if it was up: it may be off, or a firewall may refuse us."""

    hold: Callable[[Callable[[], None]], Awaitable[None]]
    """Connects, calls its argument, and returns when the other side closes."""
    was_up: bool
    down_since: float | None = None

    async def _run(self) -> None:
        quick_failures = 0
        while True:
            began = self.context.env.now()
            try:
                await self.hold(self._on_open)
            except ConnectionRefusedError:
                if self.was_up and self.down_since is None:
                    self.down_since = self.context.env.now()
                    self.context.wake()
            except ConnectionResetError:
                pass
            except OSError:
                await asyncio.sleep(_UNREACHABLE_SECONDS)
            quick_failures = quick_failures + 1 if self.context.env.now() - began < 1 else 0
            # Only one that is expected back is asked often for long.
            longest = _RETRY_SECONDS if self.down_since else _UNREACHABLE_SECONDS
            await asyncio.sleep(min(0.05 * 2 ** min(quick_failures, 10), longest))

    def _on_open(self) -> None:
        self.was_up = True
        if self.down_since is not None:
            self.down_since = None
            self.context.wake()
