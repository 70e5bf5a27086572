"""Learns that a head's dashboard has ended, from an idle connection to it and with no polling."""

import asyncio
from collections.abc import Awaitable, Callable

_RETRY_SECONDS, _UNREACHABLE_SECONDS = 0.5, 30


class DashboardWatch:
    """A dashboard counts as down only if it was up: it may be off, or a firewall may refuse us."""

    def __init__(
        self,
        hold: Callable[[Callable[[], None]], Awaitable[None]],
        was_up: bool,
        now: Callable[[], float],
        on_change: Callable[[], None],
    ) -> None:
        """`hold` connects, calls its argument, and returns when the other side closes."""
        self.was_up = was_up
        self.down_since: float | None = None
        self._hold = hold
        self._now = now
        self._on_change = on_change
        self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        quick_failures = 0
        while True:
            began = self._now()
            try:
                await self._hold(self._on_open)
            except ConnectionRefusedError:
                if self.was_up and self.down_since is None:
                    self.down_since = self._now()
                    self._on_change()
            except ConnectionResetError:
                pass
            except OSError:
                await asyncio.sleep(_UNREACHABLE_SECONDS)
            quick_failures = quick_failures + 1 if self._now() - began < 1 else 0
            # Only one that is expected back is asked often for long.
            longest = _RETRY_SECONDS if self.down_since else _UNREACHABLE_SECONDS
            await asyncio.sleep(min(0.05 * 2 ** min(quick_failures, 10), longest))

    def _on_open(self) -> None:
        self.was_up = True
        if self.down_since is not None:
            self.down_since = None
            self._on_change()
