"""Runs calls a few at a time, beside the loop, so that a slow one holds up no decision."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from rayhelm.operator.runtime.right_of_way import RightOfWay

Work = Callable[[], Awaitable[None]]


@dataclass(eq=False)
class WorkQueue:
    at_once: int
    way: RightOfWay
    on_end: Callable[[Exception | None], None]
    """Called after each piece of work, with what it raised."""

    def __post_init__(self) -> None:
        self._waiting: deque[Work] = deque()
        self._is_large = False
        self._workers: dict[asyncio.Task[None], None] = {}

    @property
    def is_idle(self) -> bool:
        return not self._workers

    def offer(self, work: Iterable[Work]) -> None:
        self._waiting.extend(work)
        self._is_large = len(self._waiting) > self.at_once
        for _ in range(min(len(self._waiting), self.at_once - len(self._workers))):
            self._workers[asyncio.create_task(self._work())] = None

    def withdraw(self) -> None:
        """Start no more. What is under way goes on."""
        self._waiting.clear()

    def close(self) -> None:
        self.withdraw()
        for worker in self._workers:
            worker.cancel()

    async def _work(self) -> None:
        error = None
        try:
            while self._waiting and not error:
                if self._is_large:
                    await self.way.give_way()
                if self._waiting:
                    try:
                        await self._waiting.popleft()()
                    except Exception as raised:
                        error = raised
                    if self._waiting and not error:
                        self.on_end(None)
        finally:
            task = asyncio.current_task()
            assert task
            del self._workers[task]
        self.on_end(error)
