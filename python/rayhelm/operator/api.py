"""Calls to the API server from the event loop, made only while we hold the lease."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from rayhelm.kube import Kube, Lease
from rayhelm.operator.right_of_way import RightOfWay

P = ParamSpec("P")
T = TypeVar("T")


class LeaseLostError(Exception):
    """Another operator may be serving the namespace."""


class Api:
    def __init__(self, kube: Kube, pool: ThreadPoolExecutor, lease: Lease, way: RightOfWay) -> None:
        self.kube = kube
        self.way = way
        self._pool = pool
        self._lease = lease

    def check_lease(self) -> None:
        if not self._lease.held:
            raise LeaseLostError

    async def call(self, verb: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def guarded() -> T:
            # Checked in the thread, since the call may have queued for it.
            self.check_lease()
            return verb(*args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._pool, guarded)
