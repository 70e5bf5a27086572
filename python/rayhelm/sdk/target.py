"""A namespace, and the clusters in it."""

import getpass
from dataclasses import dataclass

from pydantic import ValidationError

from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus
from rayhelm.clients.kube import RAYCLUSTERS, RAYSERVICES, Json, Kube, MissingRight
from rayhelm.clients.kube.errors import Action
from rayhelm.errors import UserError
from rayhelm.sdk.owners import list_if_installed, service_of


@dataclass(frozen=True)
class Target:
    kube: Kube
    namespace: str

    def listed(self) -> list[Json]:
        """RayServices and RayClusters by name. A service that can be seen stands for its own."""
        clusters = self.kube.list(RAYCLUSTERS, self.namespace)
        services = self._services() or []
        names = {each["metadata"]["name"] for each in services}
        others = [each for each in clusters if service_of(each) not in names]
        return sorted([*services, *others], key=lambda each: each["metadata"]["name"])

    def clusters(self, only: str | None = None) -> list[Json]:
        found = [self.cluster(only)] if only else self.listed()
        if not found:
            lack = self._lacks("", may_read_services=self._services() is not None)
            raise UserError(f"{lack} Name another with -n.")
        return found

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
            raise UserError(f"{self._lacks(f' {name}', may_read_services)} {fix}")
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

    def _services(self) -> list[Json] | None:
        """None without the right to list them. Only users of `serve` need that, or their CRD."""
        try:
            return list_if_installed(self.kube, RAYSERVICES, self.namespace)
        except MissingRight:
            return None

    def _lacks(self, name: str, may_read_services: bool) -> str:
        if may_read_services:
            return f"Namespace {self.namespace} has no Ray cluster{name}."
        return (
            f"Namespace {self.namespace} has no RayCluster{name}, and you may not read its "
            "RayServices."
        )


def status_of(cluster: Json) -> ClusterStatus:
    model = ServiceStatus if cluster["kind"] == RAYSERVICES.name else ClusterStatus
    try:
        return model.model_validate(cluster.get("status") or {})
    except ValidationError as error:
        raise UserError(
            f"Cannot read the status of {cluster['metadata']['name']}: another version of the "
            "operator wrote it. Use the rayhelm command of the chart's version."
        ) from error
