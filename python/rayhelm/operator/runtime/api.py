"""One caller's calls to the API server, from the event loop and only while its term lasts."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from rayhelm.clients.kube import ApiError, Json, Kind, Kube
from rayhelm.errors import RayhelmError
from rayhelm.operator.runtime.leadership import Term
from rayhelm.operator.runtime.thread_pools import ThreadPool

T = TypeVar("T")


def is_transient(error: RayhelmError) -> bool:
    """Whether trying again may be all that it takes."""
    return isinstance(error, ApiError) and error.status not in (400, 403, 413, 422)


@dataclass(eq=False)
class Api:
    """What a write returns goes to `remember`, so that the caches never lag behind it."""

    kube: Kube
    pool: ThreadPool
    term: Term
    namespace: str
    remember: Callable[[Kind, Json], None]

    def __post_init__(self) -> None:
        self._calls = 0

    async def get(self, kind: Kind, name: str) -> Json | None:
        return await self.read(partial(self.kube.get, kind, self.namespace, name))

    async def list(self, kind: Kind, selector: str) -> list[Json]:
        return await self.read(lambda timeout: self.kube.list(kind, self.namespace, selector))

    async def dry_run(self, kind: Kind, obj: Json) -> None:
        # Tracked as a write, since it meets the same webhooks and may need as long.
        await self._call(partial(self.kube.create, kind, obj, dry_run=True), is_write=True)

    async def create(self, kind: Kind, obj: Json) -> Json:
        return await self._write(kind, partial(self.kube.create, kind, obj))

    async def put(self, kind: Kind, obj: Json, is_new: bool) -> Json:
        if is_new:
            return await self.create(kind, obj)
        return await self._write(kind, partial(self.kube.replace, kind, obj))

    async def patch(
        self, kind: Kind, name: str, uid: str, metadata: Json, spec: Json | None = None
    ) -> Json:
        patch = {"metadata": {"uid": uid, **metadata}} | ({"spec": spec} if spec else {})
        return await self._write(kind, partial(self.kube.patch, kind, self.namespace, name, patch))

    async def set_status(
        self, kind: Kind, obj: Json, status: Json, version: str | None = None
    ) -> Json:
        write = partial(self.kube.set_status, obj, status, kind=kind, version=version)
        return await self._write(kind, write)

    async def delete(
        self, kind: Kind, name: str, uid: str, grace_seconds: int | None, version: str | None
    ) -> bool:
        delete = partial(self.kube.delete, kind, self.namespace, name, uid, grace_seconds)
        return await self._call(partial(delete, resource_version=version), is_write=True)

    async def read(self, request: Callable[..., T]) -> T:
        """Run `request(timeout=...)`, which changes nothing."""
        return await self._call(request, is_write=False)

    async def _write(self, kind: Kind, request: Callable[..., Json]) -> Json:
        written = await self._call(request, is_write=True)
        self.remember(kind, written)
        return written

    async def _call(self, request: Callable[..., T], *, is_write: bool) -> T:
        seconds = 0.0

        def admit() -> Callable[[], T]:
            nonlocal seconds
            seconds = self.term.admit()
            return partial(request, timeout=seconds)

        self._calls += 1
        try:
            # A caller's first call passes the later ones of callers that have many.
            running = await self.pool.start(admit, rank=self._calls)
            if is_write:
                self.term.writes.track(running, seconds)
            return await asyncio.shield(running)
        finally:
            self._calls -= 1
