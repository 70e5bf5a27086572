"""Serves the objects of one namespace whenever this operator leads there."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from rayhelm.clients.kube import Json, Kind
from rayhelm.errors import RayhelmError
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.runtime.controller import Controller, Loop, LoopContext
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.informer import Informer, Watch
from rayhelm.operator.runtime.leadership import Leadership, Term
from rayhelm.operator.runtime.redaction import Redactor
from rayhelm.operator.runtime.right_of_way import RightOfWay
from rayhelm.operator.runtime.thread_pools import ThreadPools

log = logging.getLogger("rayhelm.operator")
# An operator that reaches its lease but for this long cannot list makes way for one that can.
BLIND_SECONDS = 15
_STAND_ASIDE_SECONDS = 20


@dataclass(frozen=True)
class Shared:
    """What all namespaces have in common."""

    env: Environment
    pools: ThreadPools
    controller: Controller
    by_watch: Mapping[Watch[Any], Informer[Any]]
    keys: dict[str, dict[str, None]] = field(default_factory=dict)
    """Those that need a loop, by namespace."""
    way: RightOfWay = field(default_factory=RightOfWay)
    turnstile: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def informers(self) -> Collection[Informer[Any]]:
        return self.by_watch.values()

    def remember(self, kind: Kind, obj: Json) -> None:
        for informer in self.informers:
            if informer.kind == kind:
                informer.remember(obj)


class NamespaceServer:
    def __init__(self, shared: Shared, name: str, leadership: Leadership) -> None:
        self.loops: dict[str, Loop] = {}
        self.blind: RayhelmError | None = None
        """Why it last gave the lease up, until it serves again."""
        self._shared = shared
        self._name = name
        self.leadership = leadership
        self._serving: tuple[Term, float] | None = None
        self._has_gone_blind = asyncio.Event()

    @property
    def is_serving(self) -> bool:
        return self._serving is not None

    async def run(self) -> None:
        while True:
            await self.leadership.run(self._serve)
            await asyncio.sleep(_STAND_ASIDE_SECONDS)

    def sync(self, key: str) -> None:
        """Start, wake or stop a loop after a change to one of its objects."""
        is_needed = key in self._shared.keys.get(self._name, ())
        if key not in self.loops:
            if is_needed and self._serving:
                self._add_loop(key, self._serving[0]).start(self._shared.turnstile)
        elif is_needed:
            self.loops[key].context.wake()
        else:
            self.loops.pop(key).stop()

    def check_watches(self) -> None:
        for informer in self._shared.informers:
            if informer.error and self._serving:
                since = max(informer.failing_since, self._serving[1])
                if self._shared.env.monotonic() - since > BLIND_SECONDS:
                    self.blind = informer.error
                    self._has_gone_blind.set()

    async def _serve(self, term: Term) -> None:
        try:
            self.blind = await self._catch_up(term)
            if not self.blind:
                self._has_gone_blind.clear()
                self._serving = term, self._shared.env.monotonic()
                for key in self._shared.keys.get(self._name, ()):
                    self.sync(key)
                await self._has_gone_blind.wait()
                self._stop_loops()
            log.warning("Giving up the namespace %s: %s", self._name, self.blind)
            await self._say_why_unserved(term)
        finally:
            self._stop_loops()

    async def _catch_up(self, term: Term) -> RayhelmError | None:
        """A shared watch may lag behind what the last leader did."""
        env, api = self._shared.env, self._api(term)
        give_up = env.monotonic() + BLIND_SECONDS
        behind = self._shared.informers
        while True:
            ends = await asyncio.gather(
                *(informer.catch_up(self._name, api) for informer in behind), return_exceptions=True
            )
            behind = [informer for informer, error in zip(behind, ends, strict=True) if error]
            error = next(filter(None, ends), None)
            if not isinstance(error, RayhelmError | None):
                raise error
            if error is None or env.monotonic() > give_up:
                return error
            await asyncio.sleep(1)

    async def _say_why_unserved(self, term: Term) -> None:
        for key in list(self._shared.keys.get(self._name, ())):
            if key in self._shared.keys.get(self._name, ()):
                await self._add_loop(key, term).stall("ApiRefused", str(self.blind))

    def _stop_loops(self) -> None:
        self._serving = None
        while self.loops:
            self.loops.popitem()[1].stop()

    def _api(self, term: Term) -> Api:
        shared = self._shared
        return Api(shared.env.kube, shared.pools.calls, term, self._name, shared.remember)

    def _add_loop(self, key: str, term: Term) -> Loop:
        shared, api, woken = self._shared, self._api(term), asyncio.Event()
        context = LoopContext(
            key, shared.env, shared.pools, shared.way, api, Redactor(), woken.set, shared.by_watch
        )
        reconciler = shared.controller.reconciler(context)
        self.loops[key] = Loop(shared.controller.kind, context, reconciler, woken)
        return self.loops[key]
