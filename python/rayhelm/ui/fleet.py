"""All that the pages show, as watches have it. Showing a page asks the API server nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from rayhelm.api import labels
from rayhelm.clients.kube import (
    EVENTS,
    LEASES,
    RAYCLUSTERS,
    RAYRUNS,
    RAYSERVICES,
    ApiError,
    Json,
    Kind,
    Kube,
    MissingRight,
)
from rayhelm.errors import NotFound, RayhelmError
from rayhelm.sdk.informer import Informer, Scope, is_refusal, widest_scope
from rayhelm.sdk.status import Status, status_report
from rayhelm.sdk.target import LEASE_NAMES, Target, address_of, lease_is_stale, without_members
from rayhelm.ui.expiring import Expiring


class Fleet:
    """Of the named namespaces, or else of all that the user may see."""

    def __init__(self, kube: Kube, namespaces: Sequence[str]) -> None:
        def scopes(kind: Kind) -> Sequence[Scope]:
            return namespaces or [widest_scope(kube, kind)]

        self.kube = kube
        self.version = 0
        """Another after each change."""
        self._versions = count(1)
        self.clusters = Informer(kube, RAYCLUSTERS, scopes(RAYCLUSTERS), self.touch)
        self.services = Informer(kube, RAYSERVICES, scopes(RAYSERVICES), self.touch)
        self.runs = Informer(kube, RAYRUNS, scopes(RAYRUNS), self.touch, _without_log)
        # A renewal is no news, and pages are drawn again often enough to miss none that fails.
        of_leases = scopes(LEASES)
        self._leases = {
            kind: Informer(kube, LEASES, of_leases, name=name).start()
            for kind, name in LEASE_NAMES.items()
        }
        self.event_watches: Expiring[Informer] = Expiring()
        self.start()

    def start(self) -> None:
        """Also tries again what was refused."""
        for informer in (self.clusters, self.services, self.runs):
            informer.start()

    def close(self) -> None:
        for informer in (self.clusters, self.services, self.runs, *self._leases.values()):
            informer.close()

    def target(self, namespace: str) -> Target:
        return _WatchedTarget(self.kube, namespace, fleet=self)

    def listed(self) -> list[Json]:
        """RayServices and RayClusters. A service that can be seen stands for its own clusters."""
        return without_members(self.clusters.objects(), self.services.objects())

    def cluster(self, namespace: str, name: str) -> Json:
        found = self.clusters.get(namespace, name) or self.services.get(namespace, name)
        if found is None:
            raise _missing(self.clusters, "Ray cluster", namespace, name)
        return found

    def status(self, cluster: Json) -> Status:
        """Parsed once, and kept on the object, which each change replaces."""
        parsed: dict[bool, Status] = cluster.setdefault("parsed", {})
        if (unserved := self.is_unserved(cluster)) not in parsed:
            try:
                parsed[unserved] = status_report(cluster, unserved)
            except RayhelmError as error:
                # One status that cannot be read must not hide all others.
                namespace, name = address_of(cluster)
                parsed[unserved] = Status(name=name, namespace=namespace, notes=[str(error)])
        return parsed[unserved]

    def run(self, namespace: str, name: str) -> Json:
        if (found := self.runs.get(namespace, name)) is None:
            raise _missing(self.runs, "record of a run", namespace, name)
        return found

    def events(self, namespace: str) -> Informer:
        """Watched only while a page shows them, since all namespaces together have too many."""
        informer = Informer(self.kube, EVENTS, [namespace], self.touch, _if_about_ours)
        return self.event_watches.get(namespace, informer.start)

    def is_unserved(self, obj: Json) -> bool:
        return self.lacks_operator(obj["metadata"]["namespace"], obj["kind"])

    def lacks_operator(self, namespace: str, kind: str) -> bool:
        """False where the user may not look, and in an outage."""
        leases = self._leases[kind]
        lease = leases.get(namespace, LEASE_NAMES[kind])
        return leases.is_current(namespace) and lease_is_stale(lease)

    def touch(self) -> None:
        """Has the open pages drawn again."""
        self.version = next(self._versions)


@dataclass(frozen=True, kw_only=True)
class _WatchedTarget(Target):
    """The SDK's loops read these again and again, which must not reach the API server."""

    fleet: Fleet

    def cluster(self, name: str) -> Json:
        if self.fleet.clusters.is_current(self.namespace):
            return self.fleet.cluster(self.namespace, name)
        return super().cluster(name)

    def is_unserved(self, kind: str) -> bool:
        return self.fleet.lacks_operator(self.namespace, kind)


def problems_of(*informers: Informer) -> Iterator[str]:
    """Why these may be incomplete or old, and what to do."""
    for error in (each for informer in informers for each in informer.errors()):
        is_absent = isinstance(error, ApiError) and error.status == 404
        if is_absent and getattr(error, "resource", "") == RAYSERVICES.resource:
            continue  # Only users of `serve` need that CRD.
        if isinstance(error, MissingRight):
            yield f"{error} Then reload this page, or start `rayhelm ui` with -n for another place."
        elif is_refusal(error):
            yield f"{error} Then reload this page."
        else:
            yield f"{error} This page shows what was last known, and catches up by itself."


def _missing(informer: Informer, what: str, namespace: str, name: str) -> NotFound:
    if not {namespace, None} & {*informer.scopes}:
        return NotFound(f"This page does not watch {namespace}. Run `rayhelm ui -n {namespace}`.")
    if not informer.is_current(namespace):
        return NotFound(f"Kubernetes has not said whether {namespace} has a {what} {name}.")
    return NotFound(f"Namespace {namespace} has no {what} {name}.")


def _without_log(record: Json) -> Json:
    """Thousands of logs would fill the memory. The one that is opened is read anew."""
    record.get("status", {}).pop("log", None)
    return record


def _if_about_ours(event: Json) -> Json | None:
    return event if event["involvedObject"].get("apiVersion") == labels.API_VERSION else None
