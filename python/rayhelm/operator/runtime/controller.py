"""A controller is a kind, what it watches, and a reconcile. This is the loop that calls it."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from rayhelm.clients.kube import Json, Kind
from rayhelm.errors import RayhelmError
from rayhelm.operator.runtime import metrics
from rayhelm.operator.runtime.api import Api, is_transient
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.events import EventRecorder
from rayhelm.operator.runtime.informer import Informer, Watch
from rayhelm.operator.runtime.leadership import LeadershipLostError
from rayhelm.operator.runtime.redaction import Redactor
from rayhelm.operator.runtime.right_of_way import RightOfWay
from rayhelm.operator.runtime.status import StatusWriter
from rayhelm.operator.runtime.thread_pools import ThreadPools
from rayhelm.operator.runtime.waiting import wait_at_most

T = TypeVar("T")
log = logging.getLogger("rayhelm.operator")
_RETRY_SECONDS, _TRANSIENT_SECONDS = 1, 15


@dataclass
class LoopContext:
    """What the runtime gives the reconciler of one key, for one term."""

    key: str
    env: Environment
    pools: ThreadPools
    way: RightOfWay
    api: Api
    redactor: Redactor
    """All that is written as a status or an Event passes it."""
    wake: Callable[[], None]
    informers: Mapping[Watch[Any], Informer[Any]]

    def owned(self, watch: Watch[T]) -> Mapping[str, T]:
        return self.informers[watch].owned_by(self.key)


class Context(LoopContext):
    """The same, where the key is one object of an `own_watch`."""

    def __init__(self, loop: LoopContext, own: Watch[Json]) -> None:
        super().__init__(**vars(loop))
        self._own = own
        [self._resource] = self.owned(own).values()
        self.events = EventRecorder(self.env, self.api, self._resource, self.redactor)
        self.status = StatusWriter(self.env, self.api, own.kind, self._resource, self.redactor)

    @property
    def resource(self) -> Json:
        """Always the latest that is known."""
        self._resource = next(iter(self.owned(self._own).values()), self._resource)
        return self._resource


class Reconciler(Protocol):
    @property
    def name(self) -> str: ...

    async def reconcile(self) -> float:
        """Return how long to wait if nothing happens."""

    async def stall(self, reason: str, message: str) -> None:
        """Say in the status that the object is not being served."""

    def close(self) -> None: ...


class Controller(Protocol):
    @property
    def kind(self) -> Kind: ...

    @property
    def watches(self) -> Sequence[Watch[Any]]: ...

    def reconciler(self, context: LoopContext) -> Reconciler: ...

    def forget(self, key: str) -> None:
        """Nothing needs its loop any more, so drop what was kept of it from term to term."""


class Loop:
    """Reconciles one key whenever it is woken or its wait is over."""

    def __init__(
        self, kind: Kind, context: LoopContext, reconciler: Reconciler, woken: asyncio.Event
    ) -> None:
        self.context = context
        self.busy_since: float | None = None
        self._reconciler = reconciler
        self._woken = woken
        self._count = metrics.RECONCILES.labels(kind.name)
        self._errors = metrics.RECONCILE_ERRORS.labels(kind.name)
        self._seconds = metrics.RECONCILE_SECONDS.labels(kind.name)
        self._logged: type | None = None
        self._failing_since: float | None = None
        self._task: asyncio.Task[None] | None = None

    def start(self, turnstile: asyncio.Lock) -> None:
        self._task = self._task or asyncio.create_task(self._run(turnstile))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._reconciler.close()

    async def stall(self, reason: str, message: str) -> None:
        with suppress(LeadershipLostError):
            await self._reconciler.stall(reason, message)

    async def _run(self, turnstile: asyncio.Lock) -> None:
        # One at a time. Thousands in one turn of the event loop would let the Leases lapse.
        await turnstile.acquire()
        asyncio.get_running_loop().call_soon(turnstile.release)
        clock = self.context.env.monotonic
        while True:
            self._woken.clear()
            self.busy_since = began = clock()
            wait = await self._attempt()
            self.busy_since = None
            self._count.inc()
            self._seconds.observe(clock() - began)
            if wait is None:
                self._errors.inc()
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                await wait_at_most(self._woken, wait)

    async def _attempt(self) -> float | None:
        try:
            wait = await self._reconciler.reconcile()
        except LeadershipLostError:
            # The refused step has woken the loop, which would spin until the term is wound up.
            self._woken.clear()
            return _RETRY_SECONDS
        except RayhelmError as error:
            # The watches log an outage, once for all objects.
            now = self.context.env.monotonic()
            self._failing_since = self._failing_since or now
            if not is_transient(error) or now - self._failing_since > _TRANSIENT_SECONDS:
                await self.stall("ApiRefused", str(error))
        except Exception as error:
            if type(error) is not self._logged:
                self._logged, namespace = type(error), self.context.api.namespace
                log.exception("Cannot serve %s/%s", namespace, self._reconciler.name)
            await self.stall("OperatorFault", f"{type(error).__name__}. See the operator's log.")
        else:
            self._logged = self._failing_since = None
            return wait
        return None
