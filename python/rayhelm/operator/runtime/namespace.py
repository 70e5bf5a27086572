"""Serves the objects of one namespace whenever this operator leads there."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rayhelm.clients.kube import Json, Kind
from rayhelm.errors import UserError
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.runtime.controller import Context, Controller, Loop
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.events import EventRecorder
from rayhelm.operator.runtime.informer import Informer, Watch
from rayhelm.operator.runtime.leadership import Leadership, Term
from rayhelm.operator.runtime.redaction import Redactor
from rayhelm.operator.runtime.right_of_way import RightOfWay
from rayhelm.operator.runtime.status import StatusWriter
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
    resources: Informer[Json]
    """The controller's own objects, filed under their own uids."""
    owned: Mapping[Watch[Any], Informer[Any]]
    way: RightOfWay = field(default_factory=RightOfWay)
    turnstile: asyncio.Lock = field(default_factory=asyncio.Lock)

    @cached_property
    def informers(self) -> list[Informer[Any]]:
        return [self.resources, *self.owned.values()]

    def remember(self, kind: Kind, obj: Json) -> None:
        for informer in self.informers:
            if informer.kind == kind:
                informer.remember(obj)


class NamespaceServer:
    def __init__(self, shared: Shared, name: str, leadership: Leadership) -> None:
        self.loops: dict[str, Loop] = {}
        self.blind: UserError | None = None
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

    def sync(self, uid: str) -> None:
        """Start, wake or stop an object's loop after a change to it."""
        resource = self._resource(uid)
        if loop := self.loops.get(uid):
            if resource is None:
                self.loops.pop(uid).stop()
                return
            before, loop.context.resource = loop.context.resource["metadata"], resource
            # Not for the echo of its own status.
            if any(before.get(k) != resource["metadata"].get(k) for k in ("generation", "labels")):
                loop.context.wake()
        elif resource and self._serving:
            self._add_loop(resource, self._serving[0]).start(self._shared.turnstile)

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
                for uid in self._shared.resources.owners_in(self._name):
                    self.sync(uid)
                await self._has_gone_blind.wait()
                self._stop_loops()
            log.warning("Giving up the namespace %s: %s", self._name, self.blind)
            await self._say_why_unserved(term)
        finally:
            self._stop_loops()

    async def _catch_up(self, term: Term) -> UserError | None:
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
            if not isinstance(error, UserError | None):
                raise error
            if error is None or env.monotonic() > give_up:
                return error
            await asyncio.sleep(1)

    async def _say_why_unserved(self, term: Term) -> None:
        for uid in self._shared.resources.owners_in(self._name):
            if resource := self._resource(uid):
                await self._add_loop(resource, term).stall("ApiRefused", str(self.blind))

    def _stop_loops(self) -> None:
        self._serving = None
        while self.loops:
            self.loops.popitem()[1].stop()

    def _resource(self, uid: str) -> Json | None:
        return next(iter(self._shared.resources.owned_by(uid).values()), None)

    def _api(self, term: Term) -> Api:
        shared = self._shared
        return Api(shared.env.kube, shared.pools.calls, term, self._name, shared.remember)

    def _add_loop(self, resource: Json, term: Term) -> Loop:
        shared, api, woken = self._shared, self._api(term), asyncio.Event()
        controller, redactor = shared.controller, Redactor()
        context = Context(
            resource,
            shared.env,
            shared.pools,
            shared.way,
            api,
            redactor,
            EventRecorder(shared.env, api, resource, redactor),
            StatusWriter(shared.env, api, controller.kind, resource, redactor),
            woken.set,
            shared.owned,
        )
        loop = Loop(controller.kind, context, controller.reconciler(context), woken)
        self.loops[resource["metadata"]["uid"]] = loop
        return loop
