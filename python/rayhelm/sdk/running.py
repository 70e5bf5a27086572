"""What an upgrade would do to the clusters that a release runs now. No I/O."""

from collections.abc import Iterator

from rayhelm.api import labels
from rayhelm.api.keys import Keys
from rayhelm.api.values import entry_keys
from rayhelm.clients.kube import RAYCLUSTERS, RAYSERVICES, Json, Kind, annotations, label
from rayhelm.sdk.owners import Owners, service_of
from rayhelm.validation.findings import Finding, error, warning


class Running:
    def __init__(self, owners: Owners, release: str, namespace: str) -> None:
        self._release, self._namespace = release, namespace
        self.plain = self._own(owners.plain)
        # A release that gives up `serve` may no longer list RayServices. Their members stand in.
        members = {service_of(x) or "": x for x in self._own(owners.members).values()}
        self.services = members if owners.services is None else self._own(owners.services)
        self.names = sorted({*self.plain, *self.services})

    def findings(self, specs: dict[str, Json], values: Json) -> Iterator[Finding]:
        """On each cluster that these specs would delete."""
        yield from self._removals(specs)
        for name, spec in specs.items():
            yield from self._replacement(name, spec, entry_keys(values, name))

    def _removals(self, specs: dict[str, Json]) -> Iterator[Finding]:
        for name in self.names:
            if name in specs:
                continue
            kind = RAYCLUSTERS if name in self.plain else RAYSERVICES
            if self.names == [self._release] and specs:
                yield error(
                    "release-cluster-removed",
                    ("clusters",),
                    f"With these entries the running cluster {name}, named after the release, "
                    "would be deleted with all its work.",
                    f"To keep it, add the entry `{name}: {{}}`. To drop it, first run: "
                    f"{self._deletion(kind, name)}",
                )
            elif _is_at_work(self.plain.get(name) or self.services[name]):
                yield error(
                    "cluster-removed",
                    ("clusters",),
                    f"These values leave out the cluster {name}, whose status shows work that "
                    "runs or waits. It would be deleted with that work.",
                    "To keep it, put its entry back. To drop it, first suspend it, or run: "
                    f"{self._deletion(kind, name)}",
                )
            else:
                message = f"The running cluster {name} is being deleted with all its work."
                fix = "A rollback brings back the cluster, but not the work."
                yield warning("cluster-removed", ("clusters",), message, fix)

    def _replacement(self, name: str, spec: Json, keys: Keys) -> Iterator[Finding]:
        """Refuses a change of kind, unless `suspend` has ended the work or is to end it now."""
        adds = "serve" in spec
        replaced = (self.plain if adds else self.services).get(name)
        if not replaced or spec.get("suspend") or replaced.get("spec", {}).get("suspend"):
            return
        if adds:
            message = f"Adding `serve` deletes the running cluster {name}. {_work_of(replaced)}"
        else:
            message = (
                f"Taking `serve` away deletes the RayService {name}, which is not suspended. "
                "Its applications would stop answering."
            )
        fix = (
            "Once that may end, upgrade with `suspend: true` as well, and then without it. "
            f"Or first run: {self._deletion(RAYCLUSTERS if adds else RAYSERVICES, name)}"
        )
        yield error("cluster-replaced", (*keys, "serve"), message, fix)

    def _own(self, objects: dict[str, Json]) -> dict[str, Json]:
        return {name: each for name, each in objects.items() if self._release in releases_of(each)}

    def _deletion(self, kind: Kind, name: str) -> str:
        return f"kubectl -n {self._namespace} delete {kind.resource} {name}"


def releases_of(obj: Json) -> set[str]:
    """One that the 1.x chart made has only Helm's annotation."""
    named = label(obj, labels.RELEASE), annotations(obj).get("meta.helm.sh/release-name")
    return set(filter(None, named))


def _is_at_work(cluster: Json) -> bool:
    status = cluster.get("status", {})
    is_busy = any(rate["pods"] > rate["idle"] for rate in status.get("bill", {}).get("rates", []))
    return bool(is_busy or status.get("waiting")) and not cluster.get("spec", {}).get("suspend")


def _work_of(cluster: Json) -> str:
    status = cluster.get("status", {})
    counts = status.get("workers", {})
    workers = sum(counts.get(state, 0) for state in ("ready", "starting", "draining"))
    waiting = sum(each["count"] for each in status.get("waiting", []))
    return (
        f"Its status shows {workers} worker(s) and {waiting} waiting task(s) or actor(s), "
        "and cannot show whether its head holds a driver, an actor or a job."
    )
