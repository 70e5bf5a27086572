"""The objects of one kind, held in memory and kept current by watches."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rayhelm.clients.kube import ApiError, Json, Kind, Kube, MissingRight
from rayhelm.clients.kube.errors import Action
from rayhelm.clients.kube.watcher import Watcher
from rayhelm.sdk.target import address_of

# A namespace, or None for all of them.
Scope = str | None
_Key = tuple[str, str]


class Informer:
    """Safe to read from any thread. Through an outage it keeps what it last saw.

    `trim` gives what to keep of an object, or None to leave it out. A missing right or CRD ends a
    watch until the next `start`, because to ask again and again would be polling.
    """

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        scopes: Sequence[Scope],
        on_change: Callable[[], object] = lambda: None,
        trim: Callable[[Json], Json | None] = lambda obj: obj,
        name: str = "",
    ) -> None:
        self.scopes = scopes
        self._watcher = partial(Watcher, kube, kind, selector="", name=name)
        self._on_change, self._trim = on_change, trim
        self._watchers: dict[Scope, Watcher] = {}
        self._objects: dict[Scope, dict[_Key, Json]] = {}
        self._errors: dict[Scope, Exception] = {}
        self._changed = threading.Condition()

    def start(self) -> "Informer":
        """Starts each watch that does not run."""
        with self._changed:
            for scope in set(self.scopes) - set(self._watchers):
                self._watchers[scope] = self._watcher(
                    scope,
                    on_list=partial(self._replace, scope),
                    on_event=partial(self._apply, scope),
                    on_health=partial(self._report, scope),
                )
                self._watchers[scope].start()
        return self

    def close(self) -> None:
        with self._changed:
            while self._watchers:
                self._watchers.popitem()[1].stop()

    def objects(self) -> list[Json]:
        with self._changed:
            return [each for found in self._objects.values() for each in found.values()]

    def get(self, namespace: str, name: str) -> Json | None:
        found = self._objects.get(namespace) or self._objects.get(None, {})
        return found.get((namespace, name))

    def errors(self) -> list[Exception]:
        with self._changed:
            return list(self._errors.values())

    def is_current(self, namespace: str) -> bool:
        """Whether an object that is missing here is missing in Kubernetes too."""
        return any(x in self._objects and x not in self._errors for x in (namespace, None))

    def has_answered(self) -> bool:
        """Whether each watch has given its first list, or failed."""
        return all(scope in self._objects or scope in self._errors for scope in self.scopes)

    def wait_until(self, condition: Callable[[], object], seconds: float) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(condition, seconds))

    def _replace(self, scope: Scope, listed: Iterator[Json]) -> None:
        found = {address_of(each): kept for each in listed if (kept := self._trimmed(each))}
        with self._changed:
            self._objects[scope] = found
            self._announce()

    def _apply(self, scope: Scope, event: str, obj: Json) -> None:
        with self._changed:
            if event != "DELETED" and (kept := self._trimmed(obj)):
                self._objects[scope][address_of(obj)] = kept
                self._announce()
            elif self._objects[scope].pop(address_of(obj), None):
                self._announce()

    def _report(self, scope: Scope, error: Exception | None) -> None:
        with self._changed:
            before = self._errors.pop(scope, None)
            if error:
                self._errors[scope] = error
            if is_refusal(error) and scope in self._watchers:
                self._watchers.pop(scope).stop()
            if str(before) != str(error):
                self._announce()

    def _trimmed(self, obj: Json) -> Json | None:
        obj["metadata"].pop("managedFields", None)
        return self._trim(obj)

    def _announce(self) -> None:
        self._on_change()
        self._changed.notify_all()


def widest_scope(kube: Kube, kind: Kind) -> Scope:
    """All namespaces for a user who may list the kind in all, and else that of the context."""
    action = Action("list", kind.resource, None)
    answer = kube.transport.send(action, kind.path(None), query={"limit": 1}, tolerate=[403, 404])
    return kube.namespace if answer.status == 403 else None


def is_refusal(error: Exception | None) -> bool:
    """A missing right or CRD, which only a person can mend."""
    return isinstance(error, MissingRight) or (isinstance(error, ApiError) and error.status == 404)
