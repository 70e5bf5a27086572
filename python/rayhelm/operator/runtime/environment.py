"""All that the runtime takes from outside the event loop, so that a simulation can supply it."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from rayhelm.clients.kube import Json, Kind, Kube
from rayhelm.clients.kube.watcher import Watcher

T = TypeVar("T")
# Only a bound: threads start as they are needed, and each `ThreadPool` limits its own.
_MOST_THREADS = 1024


class WatchSink(Protocol):
    """`read` runs in the watch's thread. The others run on the event loop."""

    def read(self, obj: Json, exists: bool = True) -> Any: ...
    def on_list(self, entries: list[Any], version: int) -> None: ...
    def on_event(self, exists: bool, entry: Any) -> None: ...
    def on_health(self, error: Exception | None) -> None: ...


class Environment:
    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self.random = random.Random()
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="call")

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def thread_seconds(self) -> float:
        """The CPU time of the calling thread."""
        return time.thread_time()

    def in_thread(self, call: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, call)

    def watch(
        self, kind: Kind, namespace: str | None, selector: str, sink: WatchSink
    ) -> Callable[[], None]:
        """Start a watch, and return what stops it."""
        on_loop = asyncio.get_running_loop().call_soon_threadsafe

        def listed(objects: Iterator[Json]) -> None:
            on_loop(sink.on_list, [sink.read(each) for each in objects], int(watcher.list_version))

        def changed(event: str, obj: Json) -> None:
            exists = event != "DELETED"
            on_loop(sink.on_event, exists, sink.read(obj, exists))

        watcher = Watcher(
            self.kube,
            kind,
            namespace,
            selector,
            listed,
            changed,
            on_health=lambda error: on_loop(sink.on_health, error),
        )
        watcher.start()
        return watcher.stop
