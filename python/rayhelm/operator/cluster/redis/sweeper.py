"""Removes from Redis the keys of deleted clusters and of abandoned sessions.

It needs no Lease, which goes with a namespace's last cluster: such keys never come into use again.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from rayhelm.operator.cluster.redis.records import REDIS_RECORDS
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.informer import Informer
from rayhelm.redis_keys import Progress, Record, State, advance

log = logging.getLogger("rayhelm.operator")
_TICK_SECONDS = 2
_STEPS_A_TICK = 16
_LONGEST_PAUSE_SECONDS = 3600
# A head takes this long to end, and a pod to start. After that the wait is worth a warning.
_USUAL_SECONDS = 300


@dataclass
class _Sweep:
    began: float
    due: float
    said: str = ""


class RedisSweeper:
    def __init__(self, env: Environment, scope: str | None) -> None:
        self.records = Informer(env, REDIS_RECORDS, scope, lambda *_: None)
        self._env = env
        self._sweeps: dict[Record, _Sweep] = {}

    async def run(self, is_gone: Callable[[str], bool]) -> None:
        """`is_gone` tells from a cache whether the RayCluster of a uid was deleted."""
        self.records.start()
        try:
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                now = self._env.monotonic()
                self._sweeps = {
                    record: self._sweeps.get(record) or _Sweep(now, now)
                    for record in self._all()
                    if record.is_abandoned or is_gone(record.cluster_uid)
                }
                due = (item for item in self._sweeps.items() if item[1].due <= now)
                for record, sweep in islice(due, _STEPS_A_TICK):
                    await self._step(record, sweep)
        finally:
            self.records.stop()

    def _all(self) -> Iterator[Record]:
        for namespace in self.records.namespaces:
            for uid in self.records.owners_in(namespace):
                yield from self.records.owned_by(uid).values()

    async def _step(self, record: Record, sweep: _Sweep) -> None:
        try:
            progress = await self._env.in_thread(partial(advance, self._env.kube, record))
        except Exception as error:
            # Anyone can give a Job the label, and that must not end the operator.
            progress = Progress(State.FAILED, record.left(repr(error)))
        now = self._env.monotonic()
        waited, has_failed = now - sweep.began, progress.state is State.FAILED
        # The longer it has taken, the less often it is looked at.
        sweep.due = now + min(max(waited, 30) if has_failed else waited / 4, _LONGEST_PAUSE_SECONDS)
        if progress.message in ("", sweep.said):
            return
        context = {"namespace": record.namespace, "cluster": record.cluster, "reason": "RedisKeys"}
        if progress.state is State.DONE:
            log.info("%s", progress.message, extra=context)
        elif has_failed or (waited > _USUAL_SECONDS and not sweep.said):
            sweep.said = progress.message
            again = f"It is tried again for as long as job/{record.name} exists."
            log.warning("%s %s", progress.message, again, extra=context)
