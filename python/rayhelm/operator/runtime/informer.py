"""A cache of one kind, fed by a single watch however many namespaces it covers."""

import asyncio
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from rayhelm.clients.kube import Json, Kind
from rayhelm.errors import RayhelmError
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.runtime.environment import Environment

T = TypeVar("T")


@dataclass(frozen=True)
class Watch(Generic[T]):
    kind: Kind
    selector: str
    read: Callable[[Json], T]
    """Keeps the little that is needed of an object."""
    owner_of: Callable[[Json], str]
    """The key of the loop that is woken when this object changes, or nothing."""
    is_news: Callable[[T, T], bool] = lambda before, after: True
    needs_loop: Callable[[T], bool] | None = None
    """A key has a loop for as long as one of its objects says so."""


class _Entry(NamedTuple):
    namespace: str
    name: str
    version: int
    owner: str
    value: Any
    is_ahead: bool = False
    """We have it from a call of our own, and the watch has yet to show it."""


def without_managed_fields(obj: Json) -> Json:
    obj["metadata"].pop("managedFields", None)
    return obj


def own_watch(kind: Kind) -> Watch[Json]:
    """For a controller that gives each object of a kind its own loop, with its uid as the key."""

    def live_uid(resource: Json) -> str:
        # What is made for an object that is being deleted would hold up a foreground deletion.
        metadata = resource["metadata"]
        return "" if "deletionTimestamp" in metadata else str(metadata["uid"])

    def is_news(before: Json, after: Json) -> bool:
        """The echo of its own status is not."""
        keys = ("generation", "labels")
        return any(before["metadata"].get(key) != after["metadata"].get(key) for key in keys)

    return Watch(kind, "", without_managed_fields, live_uid, is_news, lambda _: True)


@dataclass(eq=False)
class Informer(Generic[T]):
    """Merges the watch, our own writes and lists of single namespaces by resourceVersion."""

    env: Environment
    watch: Watch[T]
    scope: str | None
    on_change: Callable[[str, str], None]
    """Gets the namespace and the owner's key."""

    def __post_init__(self) -> None:
        self.error: RayhelmError | None = None
        self.failing_since = 0.0
        self.has_listed = False
        self.kind = self.watch.kind
        self._entries: dict[str, dict[str, _Entry]] = {}
        self._owned: dict[str, dict[str, T]] = {}
        self._version = 0
        """How far the watch has come."""
        self._listed_at: dict[str, int] = {}
        """For a namespace that was listed by itself, how far that list had come."""
        self._has_news = asyncio.Event()
        self._stop: Callable[[], None] | None = None

    def owned_by(self, uid: str) -> Mapping[str, T]:
        return self._owned.get(uid, {})

    def needs_loop(self, key: str) -> bool:
        asks = self.watch.needs_loop
        return asks is not None and any(map(asks, self.owned_by(key).values()))

    @property
    def namespaces(self) -> Collection[str]:
        return self._entries.keys()

    def owners_in(self, namespace: str) -> list[str]:
        entries = self._entries.get(namespace, {}).values()
        return list(dict.fromkeys(entry.owner for entry in entries if entry.owner))

    def start(self) -> None:
        self._stop = self.env.watch(self.kind, self.scope, self.watch.selector, self)

    def stop(self) -> None:
        if self._stop:
            self._stop()

    async def catch_up(self, namespace: str, api: Api) -> None:
        """Return once all that happened in the namespace before this call is in the cache."""
        is_first = self._stop is None
        if is_first:
            self.start()
        await self._has_news.wait()
        if self.error:
            raise self.error
        if not is_first:
            self._merge(namespace, *await api.read(lambda timeout: self._list(namespace)))

    def remember(self, obj: Json) -> None:
        entry = self.read(obj)
        if entry.version > self._known_through(entry.namespace):
            self._apply(True, entry._replace(is_ahead=True))

    def read(self, obj: Json, exists: bool = True) -> _Entry:
        metadata, watch = obj["metadata"], self.watch
        place = metadata["namespace"], metadata["name"], int(metadata["resourceVersion"])
        return _Entry(*place, watch.owner_of(obj), watch.read(obj) if exists else None)

    def on_event(self, exists: bool, entry: _Entry) -> None:
        self._version = entry.version
        if entry.version > self._listed_at.get(entry.namespace, 0):
            self._listed_at.pop(entry.namespace, None)
            self._apply(exists, entry)

    def on_list(self, entries: list[_Entry], version: int) -> None:
        # If the server was restored from a backup, all that seems newer never happened.
        newest = sys.maxsize if version < self._version else version
        self._version, self.has_listed = version, True
        self._listed_at = {name: at for name, at in self._listed_at.items() if at > newest}
        listed: dict[str, list[_Entry]] = {namespace: [] for namespace in self._entries}
        for entry in entries:
            listed.setdefault(entry.namespace, []).append(entry)
        for namespace, present in listed.items():
            if namespace not in self._listed_at:
                self._replace(namespace, present, newest)
        self._has_news.set()

    def on_health(self, error: Exception | None) -> None:
        if error and not self.error:
            self.failing_since = self.env.monotonic()
        if error is None or isinstance(error, RayhelmError):
            self.error = error
        else:
            self.error = RayhelmError(f"Watching {self.kind.resource} fails: {error!r}")
        if error:
            self._has_news.set()

    def _list(self, namespace: str) -> tuple[list[_Entry], int]:
        entries: list[_Entry] = []
        version = 0
        for page in self.env.kube.pages(self.kind, namespace, self.watch.selector):
            entries += map(self.read, page["items"])
            version = int(page["metadata"]["resourceVersion"])
        return entries, version

    def _merge(self, namespace: str, entries: list[_Entry], version: int) -> None:
        if version > self._known_through(namespace):
            self._listed_at[namespace] = version
            self._replace(namespace, entries, version)

    def _known_through(self, namespace: str) -> int:
        return max(self._version, self._listed_at.get(namespace, 0))

    def _replace(self, namespace: str, entries: list[_Entry], version: int) -> None:
        listed = {entry.name: entry for entry in entries}
        for name, known in list(self._entries.get(namespace, {}).items()):
            if known.is_ahead and known.version > version:
                listed.pop(name, None)
            elif name not in listed:
                self._set(namespace, name, None)
        for name, entry in listed.items():
            self._set(namespace, name, entry)

    def _apply(self, exists: bool, entry: _Entry) -> None:
        known = self._entries.get(entry.namespace, {}).get(entry.name)
        if known is None or known.version <= entry.version:
            self._set(entry.namespace, entry.name, entry if exists else None)

    def _set(self, namespace: str, name: str, entry: _Entry | None) -> None:
        entries = self._entries.setdefault(namespace, {})
        before = entries.get(name)
        if entry:
            entries[name] = entry
        else:
            entries.pop(name, None)
            if not entries:
                del self._entries[namespace]
        owner = entry.owner if entry else ""
        if entry and owner:
            self._owned.setdefault(owner, {})[name] = entry.value
        if before and before.owner and before.owner != owner:
            del self._owned[before.owner][name]
            if not self._owned[before.owner]:
                del self._owned[before.owner]
            self.on_change(namespace, before.owner)
        if entry and owner and self._is_news(before, entry):
            self.on_change(namespace, owner)

    def _is_news(self, before: _Entry | None, entry: _Entry) -> bool:
        if before is None or before.owner != entry.owner:
            return True
        return before.version != entry.version and self.watch.is_news(before.value, entry.value)
