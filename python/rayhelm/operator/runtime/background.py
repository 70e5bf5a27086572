"""What watches a server in a task of its own, so that a call that hangs delays nothing else."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass

from rayhelm.operator.runtime.controller import LoopContext


@dataclass(eq=False)
class Background(ABC):
    context: LoopContext

    def __post_init__(self) -> None:
        self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        self._task.cancel()

    @property
    def has_crashed(self) -> bool:
        return self._task.done()

    @abstractmethod
    async def _run(self) -> None: ...
