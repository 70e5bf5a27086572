"""Keeps the end of each attempt's log, so that it is at hand when the head is not."""

import asyncio
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rayhelm.api.run import LOG_BYTES
from rayhelm.clients.dashboard import Dashboard, DashboardError, RayJob
from rayhelm.operator.run.decide.seen import Run
from rayhelm.operator.run.masks import Masks
from rayhelm.operator.runtime.controller import LoopContext

Key = tuple[str, str]
_FIRST_SECONDS, _PERIOD_SECONDS, _READS_PER_SECOND = 2, 5, 2
# A short job can end before the dashboard knows its new node.
_FINAL_TRIES, _RETRY_SECONDS = 8, 1
# A result waits this long for its log.
_PATIENCE_SECONDS = 1


class Source(NamedTuple):
    run: Run
    job: RayJob
    node: str
    dashboard: Dashboard


@dataclass
class _End:
    due: float
    raw: str | None = None
    text: str | None = None
    is_whole: bool = False
    final_tries: int = 0
    reading: asyncio.Task[None] | None = None


class LogEnds:
    def __init__(self, context: LoopContext, masks: Masks) -> None:
        self._context = context
        self._masks = masks
        self._ends: dict[Key, _End] = {}
        self._awaited: dict[Key, str] = {}
        """With the uid of its run."""

    async def read(self, sources: Mapping[Key, Source], unreached: Set[Key]) -> None:
        """A log whose head is `unreached` just now stays awaited, if it was."""
        now = self._context.env.monotonic()
        period = max(_PERIOD_SECONDS, len(sources) / _READS_PER_SECOND)
        awaited = []
        for key, source in sources.items():
            end = self._ends.setdefault(key, _End(now + _FIRST_SECONDS))
            has_just_ended = source.job.is_over and not end.final_tries
            is_free = end.reading is None or end.reading.done()
            if not end.is_whole and (has_just_ended or (is_free and now >= end.due)):
                if end.reading:
                    end.reading.cancel()
                end.final_tries += source.job.is_over
                end.due = now + (_RETRY_SECONDS if source.job.is_over else period)
                end.reading = asyncio.create_task(self._read(end, source))
                awaited += [end.reading] * has_just_ended
        if awaited:
            await asyncio.wait(awaited, timeout=_PATIENCE_SECONDS)
        self._awaited = {key: uid for key, uid in self._awaited.items() if key in unreached} | {
            key: each.run.uid for key, each in sources.items() if not self._ends[key].is_whole
        }

    @property
    def ended(self) -> set[str]:
        return {"/".join(key) for key, end in self._ends.items() if end.final_tries}

    def texts(self, runs: Sequence[Run]) -> dict[Key, str]:
        """Call it once the masks know all that the logs may hold."""
        latest = {x.key: run for run in runs for x in run.status.attempts[-1:]}
        for key, end in list(self._ends.items()):
            if key not in latest:
                self._drop(key)
            elif end.raw is not None:
                end.text, end.raw = self._masks.log(latest[key], end.raw), None
        return {key: end.text for key, end in self._ends.items() if end.text}

    def awaits(self, run: Run) -> bool:
        """Whether Ray may yet give more of it."""
        return run.uid in self._awaited.values()

    def close(self) -> None:
        for key in list(self._ends):
            self._drop(key)

    def _drop(self, key: Key) -> None:
        if reading := self._ends.pop(key).reading:
            reading.cancel()

    async def _read(self, end: _End, source: Source) -> None:
        read = partial(source.dashboard.log_end, source.node, source.job.id, LOG_BYTES)
        end.is_whole = end.final_tries > _FINAL_TRIES
        with suppress(DashboardError):
            end.raw = (await self._context.pools.calls.run(read)).decode(errors="replace")
            end.is_whole = source.job.is_over
            self._context.wake()
