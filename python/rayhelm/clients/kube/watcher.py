"""List, then watch, for ever. The caller keeps the objects."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rayhelm.clients.kube.client import Kube, only_named
from rayhelm.clients.kube.connections import Response, interrupt
from rayhelm.clients.kube.errors import Action, ApiError
from rayhelm.clients.kube.kinds import Json, Kind
from rayhelm.clients.kube.outage import Outage
from rayhelm.clients.kube.transport import NETWORK_ERRORS

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 8.0
# The server no longer has our version (410), or has not reached it, as after a restore (504).
_VERSION_UNUSABLE = (410, 504)


@dataclass(eq=False)
class Watcher:
    """Calls back from its own thread.

    `on_list` gets every object, at the start and whenever events were lost. Its iterator fetches
    pages as it goes and may raise half-way: let that pass through, and keep the old view.
    `on_event` gets `ADDED`, `MODIFIED` or `DELETED`, and the object. If either raises, a new list
    follows. `on_health` gets each failure, and None whenever a watch has opened.

    The server ends each watch within `window_seconds`, so one that stays silent longer is dead.
    """

    kube: Kube
    kind: Kind
    namespace: str | None
    selector: str
    on_list: Callable[[Iterator[Json]], object]
    on_event: Callable[[str, Json], object]
    window_seconds: int = 50
    on_health: Callable[[Exception | None], object] = lambda _: None
    name: str = ""
    """Of the one object to watch, if not all."""

    def __post_init__(self) -> None:
        self.list_version = ""
        """The resourceVersion of the list that `on_list` is given."""
        self._action = Action("watch", self.kind.resource, self.namespace)
        self._outage = Outage(f"Watching {self.kind.resource}")
        self._version: str | None = None
        self._pause = 0.0
        self._stream: Response | None = None
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch-{self.kind.plural}", daemon=True).start()

    def stop(self) -> None:
        """Does not wait: a callback that is under way may still finish."""
        self._stopped.set()
        if (stream := self._stream) is not None:
            interrupt(stream)

    def _run(self) -> None:
        while not self._stopped.wait(self._pause * random.uniform(0.5, 1)):
            # Set first, so that even watches that end at once without an error are paced.
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
            try:
                if self._version is None:
                    self._list()
                self._watch()
            except Exception as error:
                status = error.status if isinstance(error, ApiError) else None
                if status in _VERSION_UNUSABLE:
                    self._version = None
                if status != 410 and not self._stopped.is_set():
                    self._outage.failed(error)
                    self.on_health(error)

    def _list(self) -> None:
        pages = self.kube.pages(self.kind, self.namespace, self.selector, name=self.name)
        first = next(pages)

        def objects() -> Iterator[Json]:
            yield from first.pop("items")
            for page in pages:
                yield from page["items"]

        if not self._stopped.is_set():
            self.list_version = first["metadata"]["resourceVersion"]
            self.on_list(objects())
            self._version = self.list_version

    def _watch(self) -> None:
        began = time.monotonic()
        for event in self._events():
            if self._stopped.is_set():
                return
            obj = event["object"]
            if event["type"] == "ERROR":
                refusal = self._action.refused(obj.get("code", 500), obj.get("message", ""))
                raise self.kube.transport.counted(refusal)
            self._version = None  # stays so if the callback raises
            if event["type"] != "BOOKMARK":
                self.on_event(event["type"], obj)
            self._version = obj["metadata"]["resourceVersion"]
            self._healthy()
        if time.monotonic() - began >= 1:
            self._healthy()

    def _healthy(self) -> None:
        self._pause = 0.0
        self._outage.over()

    def _events(self) -> Iterator[Json]:
        transport = self.kube.transport
        self._stream = stream = transport.send(
            self._action,
            self.kind.path(self.namespace),
            query={
                "watch": "true",
                "allowWatchBookmarks": "true",
                "labelSelector": self.selector,
                "resourceVersion": self._version,
                "timeoutSeconds": self.window_seconds,
                **only_named(self.name),
            },
            timeout=self.window_seconds + min(self.window_seconds, 10),
        )
        try:
            if not self._stopped.is_set():
                self.on_health(None)
                for line in stream:
                    yield transport.decode(self._action, line)
        except NETWORK_ERRORS as cause:
            if not self._stopped.is_set():
                raise transport.lost(self._action, cause) from cause
        finally:
            self._stream = None
            stream.close()
