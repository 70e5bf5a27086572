"""A namespace, and the clusters in it."""

import getpass
import os
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rayhelm.api import labels
from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import LEASES, RAYCLUSTERS, RAYSERVICES, Json, Kube, MissingRight
from rayhelm.clients.kube.errors import Action
from rayhelm.errors import InvalidInput, NotFound, RayhelmError
from rayhelm.sdk.owners import list_if_installed, service_of

if TYPE_CHECKING:
    from rayhelm.api.status import ClusterStatus

# Many times a lease's duration, because this compares two machines' clocks.
_SILENT_OPERATOR_SECONDS = 120
LEASE_NAMES = {
    labels.KIND: labels.OPERATOR_LEASE,
    labels.SERVICE_KIND: labels.SERVICES_LEASE,
    labels.RUN_KIND: labels.RUNS_LEASE,
}


@dataclass(frozen=True)
class Target:
    kube: Kube
    namespace: str
    all_namespaces: bool = False
    """For lists. What is asked for by name is in `namespace`."""

    @classmethod
    def connect(
        cls,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        all_namespaces: bool = False,
    ) -> "Target":
        kube = Kube.connect(context, kubeconfig=os.fspath(kubeconfig) if kubeconfig else None)
        return cls(kube, namespace or kube.namespace, all_namespaces)

    @property
    def scope(self) -> str | None:
        return None if self.all_namespaces else self.namespace

    def of(self, found: Json) -> "Target":
        """The namespace of that object."""
        return Target(self.kube, found["metadata"]["namespace"])

    def listed(self) -> list[Json]:
        """RayServices and RayClusters by name. A service that can be seen stands for its own."""
        clusters = self.kube.list(RAYCLUSTERS, self.scope)
        services = self._services() or []
        return without_members(clusters, services)

    def clusters(self, only: str | None = None) -> list[Json]:
        found = [self.cluster(only)] if only else self.listed()
        if not found and self.all_namespaces:
            raise NotFound("No namespace has a Ray cluster.")
        if not found:
            lack = self._lacks("", may_read_services=self._services() is not None)
            raise NotFound(f"{lack} Name another with -n.")
        return found

    def only_cluster(self, name: str | None) -> Json:
        """That of this name, or else the one that there is."""
        first, *others = self.clusters(name)
        if others:
            names = ", ".join(each["metadata"]["name"] for each in (first, *others))
            raise InvalidInput(f"Give the cluster as NAME. This namespace has: {names}.")
        return first

    def cluster(self, name: str) -> Json:
        """The RayCluster or the RayService of that name."""
        may_read_services = True
        found = self.kube.get(RAYCLUSTERS, self.namespace, name)
        try:
            found = found or self.kube.get(RAYSERVICES, self.namespace, name)
        except MissingRight:
            may_read_services = False
        if found is None:
            others = [each["metadata"]["name"] for each in self.listed()]
            fix = f"It has: {', '.join(others)}." if others else "Name another with -n."
            raise NotFound(f"{self._lacks(f' {name}', may_read_services)} {fix}")
        return found

    def user(self) -> str:
        """The caller, as Kubernetes knows them, or else by their login here."""
        action = Action("create", "selfsubjectreviews.authentication.k8s.io", None)
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        transport = self.kube.transport
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        response = transport.send(action, path, body=review, tolerate=[403, 404])
        if response.status >= 400:
            return getpass.getuser()
        return str(transport.decode(action, response.data)["status"]["userInfo"]["username"])

    def is_unserved(self, kind: str) -> bool:
        """Whether no operator holds the Lease for that kind. False for a user who may not look."""
        try:
            lease = self.kube.get(LEASES, self.namespace, LEASE_NAMES[kind])
        except MissingRight:
            return False
        return lease_is_stale(lease)

    def unserved_among(self, clusters: list[Json]) -> Callable[[Json], bool]:
        """`is_unserved` for each of these, with one call for each kind."""
        kinds = {each["kind"] for each in clusters}
        if not self.all_namespaces:
            unserved = set(filter(self.is_unserved, kinds))
            return lambda cluster: cluster["kind"] in unserved
        try:
            leases = {
                (kind, each["metadata"]["namespace"]): each
                for kind in kinds
                for each in self.kube.list(LEASES, None, name=LEASE_NAMES[kind])
            }
        except MissingRight:
            return lambda _: False
        return lambda x: lease_is_stale(leases.get((x["kind"], x["metadata"]["namespace"])))

    def _services(self) -> list[Json] | None:
        """None without the right to list them. Only users of `serve` need that, or their CRD."""
        try:
            return list_if_installed(self.kube, RAYSERVICES, self.scope)
        except MissingRight:
            return None

    def _lacks(self, name: str, may_read_services: bool) -> str:
        if may_read_services:
            return f"Namespace {self.namespace} has no Ray cluster{name}."
        return (
            f"Namespace {self.namespace} has no RayCluster{name}, and you may not read its "
            "RayServices."
        )


def without_members(clusters: Iterable[Json], services: Collection[Json]) -> list[Json]:
    """Both kinds by namespace and name, less the clusters that one of these services has made."""
    known = set(map(address_of, services))
    others = [x for x in clusters if (x["metadata"]["namespace"], service_of(x)) not in known]
    return sorted([*services, *others], key=address_of)


def address_of(found: Json) -> tuple[str, str]:
    return found["metadata"]["namespace"], found["metadata"]["name"]


def lease_is_stale(lease: Json | None) -> bool:
    renewed = seconds_of((lease or {}).get("spec", {}).get("renewTime"))
    return renewed is None or time.time() - renewed > _SILENT_OPERATOR_SECONDS


def status_of(cluster: Json) -> "ClusterStatus":
    # Only here, because the models would slow the start of every run.
    from pydantic import ValidationError

    from rayhelm.api.service_status import ServiceStatus
    from rayhelm.api.status import ClusterStatus

    model = ServiceStatus if cluster["kind"] == RAYSERVICES.name else ClusterStatus
    try:
        return model.model_validate(cluster.get("status") or {})
    except ValidationError as error:
        raise RayhelmError(
            f"Cannot read the status of {cluster['metadata']['name']}: another version of the "
            "operator wrote it. Use the rayhelm command of the chart's version."
        ) from error
