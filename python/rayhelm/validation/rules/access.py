"""Who can reach a cluster, and whether it asks them for a token."""

from collections.abc import Iterator

from rayhelm.api.cluster import Cluster
from rayhelm.api.images import FIRST_RAY_WITH_AUTH, OLDEST_RAY, Image, Version, version_text
from rayhelm.api.keys import Keys, entries
from rayhelm.validation.findings import Finding, error, warning
from rayhelm.validation.rules.names import check_unique
from rayhelm.validation.rules.subject import Subject

_OPEN = "Whoever can reach the head can run code in the cluster."
_UPGRADE = f"Use Ray {version_text(FIRST_RAY_WITH_AUTH)} or later"


def check(subject: Subject) -> Iterator[Finding]:
    cluster = subject.cluster
    old_ray = _ray_without_auth(cluster)
    if not cluster.spec.auth.enabled:
        message = f"Authentication is off. {_OPEN}"
        yield warning("auth-off", ("auth", "enabled"), message, "Set auth.enabled to true.")
    elif old_ray and old_ray >= OLDEST_RAY:
        message = f"Ray {version_text(old_ray)} has no authentication. {_OPEN}"
        fix = f"{_UPGRADE}. Until then only a NetworkPolicy keeps others out."
        yield warning("auth-unsupported", subject.where_image(cluster.head), message, fix)
    if (kind := cluster.spec.head_service.type) != "ClusterIP":
        yield from check_exposure(cluster, ("headService", "type"), f"A {kind} Service")
    yield from check_unique(subject.written, [("headServicePorts",)], "port")
    yield from _port_numbers(subject)


def check_exposure(cluster: Cluster, keys: Keys, door: str) -> Iterator[Finding]:
    auth = cluster.spec.auth
    old_ray = _ray_without_auth(cluster)
    if auth.allow_unauthenticated_exposure or (auth.enabled and not old_ray):
        return
    if old_ray:
        cause = f"Ray {version_text(old_ray)} has no authentication"
        mend = _UPGRADE if auth.enabled else f"{_UPGRADE} with auth.enabled"
    else:
        cause, mend = "authentication is off", "Set auth.enabled to true"
    message = f"{door} exposes the cluster, but {cause}. {_OPEN}"
    fix = f"{mend}, or accept the risk with `auth.allowUnauthenticatedExposure: true`."
    yield error("unauthenticated-exposure", keys, message, fix)


def service_ports(cluster: Cluster) -> dict[str, int]:
    """A usual port gives way to one of the user's that has its name or its number."""
    given = {port.name: port.port for port in cluster.spec.head_service_ports}
    usual = {"client": 10001, "dashboard": 8265, "ray-serve": 8000}
    return {name: port for name, port in usual.items() if port not in given.values()} | given


def _ray_without_auth(cluster: Cluster) -> Version | None:
    image = Image.parse(cluster.head.image)
    return image.ray if image and image.ray and image.ray < FIRST_RAY_WITH_AUTH else None


def _port_numbers(subject: Subject) -> Iterator[Finding]:
    seen: dict[tuple[int, str], str] = {}
    places = [keys for keys, _ in entries(subject.written, ("headServicePorts",))]
    for keys, port in zip(places, subject.cluster.spec.head_service_ports, strict=True):
        protocol = str((port.model_extra or {}).get("protocol", "TCP"))
        if (other := seen.setdefault((port.port, protocol), port.name)) != port.name:
            message = f"The ports {other} and {port.name} both use {port.port}."
            yield error("port-collision", (*keys, "port"), message, "Give each its own number.")
