"""A namespace's RayClusters and RayServices, which anything else there may belong to."""

from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.clients.kube import RAYCLUSTERS, RAYSERVICES, ApiError, Json, Kind, Kube, MissingRight


@dataclass(frozen=True)
class Owners:
    """By name, without those that are being deleted. A member is a RayService's RayCluster."""

    plain: dict[str, Json]
    members: dict[str, Json]
    services: dict[str, Json] | None
    """None without the right to list them, which only those who use `serve` need."""

    @classmethod
    def read(cls, kube: Kube, namespace: str) -> "Owners":
        clusters = _live(kube, RAYCLUSTERS, namespace)
        members = {name: each for name, each in clusters.items() if service_of(each)}
        plain = {name: each for name, each in clusters.items() if name not in members}
        # After the clusters, so that a new member's service is in it.
        try:
            return cls(plain, members, _live(kube, RAYSERVICES, namespace))
        except MissingRight:
            return cls(plain, members, None)


def service_of(cluster: Json) -> str | None:
    """The RayService that made this RayCluster, if one did."""
    tags = cluster["metadata"].get("labels", {})
    return tags.get(labels.SERVICE) if tags.get(labels.MANAGED_BY) == labels.MANAGER else None


def list_if_installed(kube: Kube, kind: Kind, namespace: str | None) -> list[Json]:
    try:
        return kube.list(kind, namespace)
    except ApiError as error:
        if error.status != 404:
            raise
        return []  # without the CRD there are none


def _live(kube: Kube, kind: Kind, namespace: str) -> dict[str, Json]:
    found = list_if_installed(kube, kind, namespace)
    return {x["metadata"]["name"]: x for x in found if not x["metadata"].get("deletionTimestamp")}
