"""Leader election for one namespace. No call of a term can land in the next operator's."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from rayhelm.clients.kube import ApiError
from rayhelm.clients.kube.lease import Lease
from rayhelm.clients.kube.membership import MemberLease
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.replica import Replica
from rayhelm.operator.runtime.thread_pools import ThreadPool

log = logging.getLogger("rayhelm.operator")
LEASE_SECONDS = 15
_RENEW_SECONDS, _CAMPAIGN_SECONDS = 3, 1
# A member's calls must end within its shorter membership.
_CALL_SECONDS, _MEMBER_CALL_SECONDS = 12, 7
# Members share this many renewals a second. `rayhelm status` takes two minutes for silence.
_RENEWALS_PER_SECOND, _LONGEST_RENEW_SECONDS = 8, 115
# After a call has run out of time, as behind a slow webhook, calls and the lease last longer.
_PATIENT_CALL_SECONDS, _PATIENT_LEASE_SECONDS, _PATIENCE_SECONDS = 40, 45, 600


class LeadershipLostError(Exception):
    """Another operator may be serving the namespace."""


class Term:
    """One unbroken hold of the lease."""

    def __init__(self, env: Environment, lease: Lease, writes: "Writes") -> None:
        self.writes = writes
        self._env = env
        self._lease = lease
        self._epoch = lease.epoch
        self.is_over = asyncio.Event()

    @property
    def is_current(self) -> bool:
        self.check()
        return not self.is_over.is_set()

    def check(self) -> None:
        # After a lapse somebody else may have acted, even if the lease is ours again.
        if not self._lease.held or self._lease.epoch != self._epoch:
            self.is_over.set()

    def admit(self) -> float:
        """Return how long a call that starts now may take: no longer than the lease lasts."""
        if not self.is_current:
            raise LeadershipLostError
        is_patient = self._env.monotonic() < self.writes.patient_until
        longest = _PATIENT_CALL_SECONDS if is_patient else self.writes.call_seconds
        return min(self._lease.seconds_left, longest)


class Writes:
    """The writes that may yet land: those under way, and those that got no answer in time."""

    def __init__(self, env: Environment, replica: Replica | None) -> None:
        self.call_seconds = _MEMBER_CALL_SECONDS if replica else _CALL_SECONDS
        self.unanswered_until = -math.inf
        self.patient_until = -math.inf
        self._env = env
        self._replica = replica
        self._under_way = 0

    def track(self, write: asyncio.Future[Any], seconds: float) -> None:
        began = self._env.monotonic()
        self._under_way += 1

        def ended(_: object) -> None:
            self._under_way -= 1
            error, now = write.exception(), self._env.monotonic()
            if isinstance(error, ApiError) and error.status in (0, 502, 504):
                self.unanswered_until = max(self.unanswered_until, began + seconds)
            if now - began > self.call_seconds - 1:
                self.patient_until = now + _PATIENCE_SECONDS
                if self._replica:
                    self._replica.patient_until = self.patient_until + _PATIENT_CALL_SECONDS

        write.add_done_callback(ended)

    async def wait(self) -> None:
        while self._under_way or self._env.monotonic() < self.unanswered_until:
            await asyncio.sleep(0.1)


@dataclass(eq=False)
class Leadership:
    env: Environment
    pool: ThreadPool
    lease: Lease
    namespace: str
    replica: Replica | None
    count_leases: Callable[[], int]

    def __post_init__(self) -> None:
        self.term: Term | None = None
        self._period: float = _RENEW_SECONDS
        self._writes = Writes(self.env, self.replica)
        self._renewal: asyncio.Future[bool] | None = None

    async def run(self, serve: Callable[[Term], Coroutine[Any, Any, None]]) -> None:
        """Run `serve` in each term. Give the lease up when it ends by itself, or on a cancel."""
        try:
            while not await self._lead(await self._campaign(), serve):
                log.info("Lost the lease of the namespace %s.", self.namespace)
        finally:
            await self._resign()

    async def _campaign(self) -> Term:
        # The next term begins with a list, which must show all that the last one did.
        await self._writes.wait()
        rival = None
        while not await self._renew():
            if not self.lease.error and self.lease.holder not in (None, rival):
                rival = self.lease.holder
                log.info("Standing by: %s serves the namespace %s.", rival, self.namespace)
            is_foreign = isinstance(self.lease, MemberLease) and self.lease.has_foreign_holder
            await asyncio.sleep(self._period / _RENEW_SECONDS if is_foreign else _CAMPAIGN_SECONDS)
        log.info("Serving the namespace %s.", self.namespace)
        self.term = Term(self.env, self.lease, self._writes)
        return self.term

    async def _lead(self, term: Term, serve: Callable[[Term], Coroutine[Any, Any, None]]) -> bool:
        """Return whether `serve` ended by itself."""
        serving = asyncio.create_task(serve(term))
        over = asyncio.create_task(term.is_over.wait())
        # Leases that were taken together are renewed apart.
        share = self.env.random.random() if self._period > _RENEW_SECONDS else 1
        try:
            while term.is_current:
                pause, share = _CAMPAIGN_SECONDS if self.lease.error else share * self._period, 1
                await asyncio.wait([serving, over], timeout=pause, return_when="FIRST_COMPLETED")
                if serving.done():
                    if isinstance(serving.exception(), LeadershipLostError):
                        break
                    serving.result()
                    return True
                if term.is_current:
                    await self._renew()
            return False
        finally:
            term.is_over.set()
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)

    async def _renew(self) -> bool:
        is_long = self.env.monotonic() < self._writes.patient_until + _PATIENT_CALL_SECONDS
        if isinstance(self.lease, MemberLease):
            share = self.count_leases() / _RENEWALS_PER_SECOND
            self._period = min(max(share, _RENEW_SECONDS), _LONGEST_RENEW_SECONDS)
        seconds = _PATIENT_LEASE_SECONDS if is_long else LEASE_SECONDS
        seconds += math.ceil(2 * (self._period - _RENEW_SECONDS))
        self._renewal = await self.pool.start(lambda: lambda: self.lease.renew(seconds))
        return await asyncio.shield(self._renewal)

    async def _resign(self) -> None:
        await self._writes.wait()
        if self._renewal:
            await asyncio.wait([self._renewal])
        await self.pool.run(self.lease.release)
