"""Shares threads so that slow work holds up nobody else's."""

import asyncio
import heapq
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rayhelm.operator.runtime.environment import Environment

T = TypeVar("T")
# A call regains the interpreter a dozen times, and waits this long each time for a plan. Without
# a plan, many calls at once would only interrupt each other.
_SWITCH_SECONDS_BESIDE_A_PLAN, _SWITCH_SECONDS = 0.001, 0.02


class ThreadPool:
    """Runs `width` calls at a time.

    A call that outlasts `patience` goes on, but gives its place to the next. So threads grow with
    the calls that hang, up to `most`, and not with the callers.
    """

    def __init__(
        self, env: Environment, width: int, patience: float = math.inf, most: int | None = None
    ) -> None:
        self._env = env
        self._width, self._patience, self._most = width, patience, most or width
        self._prompt = self._running = 0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._order = itertools.count()

    async def start(
        self, prepare: Callable[[], Callable[[], T]], rank: int = 0
    ) -> asyncio.Future[T]:
        """Wait for a place, lowest `rank` first. Then `prepare` returns the call, or refuses."""
        await self._take_place(rank)
        try:
            running = self._env.in_thread(prepare())
        except BaseException:
            self._leave(prompt=1, running=1)
            raise
        is_prompt = True

        def overrun() -> None:
            nonlocal is_prompt
            is_prompt = False
            self._leave(prompt=1, running=0)

        loop = asyncio.get_running_loop()
        timer = loop.call_later(self._patience, overrun) if self._patience < math.inf else None

        def ended(_: object) -> None:
            if timer:
                timer.cancel()
            if not running.cancelled():
                running.exception()  # Marks it as seen, for a caller that has left.
            self._leave(prompt=is_prompt, running=1)

        running.add_done_callback(ended)
        return running

    async def run(self, call: Callable[[], T]) -> T:
        # A thread cannot be cancelled, so it keeps its place until it really ends.
        return await asyncio.shield(await self.start(lambda: call))

    async def _take_place(self, rank: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._order), turn))
        self._leave(prompt=0, running=0)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._leave(prompt=1, running=1)
            raise

    def _leave(self, prompt: int, running: int) -> None:
        self._prompt -= prompt
        self._running -= running
        while self._waiting and self._prompt < self._width and self._running < self._most:
            turn = heapq.heappop(self._waiting)[2]
            if not turn.done():
                self._prompt += 1
                self._running += 1
                turn.set_result(None)


class ThreadPools:
    """The process's pools. Each has threads of its own, so none waits for another."""

    def __init__(self, env: Environment) -> None:
        self.leases = ThreadPool(env, width=8, patience=0.25, most=256)
        self.calls = ThreadPool(env, width=24, patience=0.25, most=512)
        # Computing threads share one interpreter with all the others, so there are few.
        self._quick_decisions = [ThreadPool(env, width=1, patience=0.05, most=3) for _ in range(3)]
        self._slow_decisions = ThreadPool(env, width=1)
        self._computations = 0

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Held while a thread may keep the interpreter busy, so that calls still get it."""
        self._computations += 1
        sys.setswitchinterval(_SWITCH_SECONDS_BESIDE_A_PLAN)
        try:
            yield
        finally:
            self._computations -= 1
            if not self._computations:
                sys.setswitchinterval(_SWITCH_SECONDS)

    def decisions(self, size: int, *, was_slow: bool) -> ThreadPool:
        """Sizes up to 1, 3 and 7 have a pool each, since a first slow decision shows only late."""
        index = max(size.bit_length() - 1, 0)
        is_quick = index < len(self._quick_decisions) and not was_slow
        return self._quick_decisions[index] if is_quick else self._slow_decisions
