"""Shares the namespaces with the other replicas of this operator."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rayhelm.clients.kube import ApiError
from rayhelm.clients.kube.membership import LONGEST_SECONDS, SECONDS, Membership
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.thread_pools import ThreadPool

_LOOK_SECONDS = 0.5
_REFUSED_SECONDS = 30


class Replica:
    def __init__(self, env: Environment, membership: Membership) -> None:
        self.membership = membership
        self.listeners: list[Callable[[], None]] = []
        """Told when the shares have changed."""
        self.unfit: set[object] = set()
        """The managers that cannot list what they need."""
        self.may_act: set[object] = set()
        """The managers of which a call may yet land."""
        self.patient_until = -math.inf
        self._env = env
        # Of its own, so that a thousand other Leases cannot make it late.
        self._pool = ThreadPool(env, width=1)
        self._accepted_at = env.monotonic()

    @property
    def trouble(self) -> str | None:
        is_long = self._env.monotonic() - self._accepted_at > _REFUSED_SECONDS
        return "it may not use the Lease of its replicas" if is_long else None

    async def run(self) -> None:
        membership, sharers = self.membership, None
        while True:
            membership.is_fit = not self.unfit
            is_patient = self._env.monotonic() < self.patient_until
            await self._pool.run(
                partial(membership.renew, LONGEST_SECONDS if is_patient else SECONDS)
            )
            if not (isinstance(membership.error, ApiError) and membership.error.status == 403):
                self._accepted_at = self._env.monotonic()
            if sharers != (sharers := membership.sharers):
                for listener in self.listeners:
                    listener()
            await asyncio.sleep(_LOOK_SECONDS)

    async def leave(self) -> None:
        """With calls still out, the membership is left to expire."""
        if not self.may_act:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._pool.run(self.membership.release), 2)
