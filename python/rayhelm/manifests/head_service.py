"""The head's Service."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.status import Ports
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.parts import service_of

SERVE_PORT = 8000


def head_service(cluster: Cluster, owner: Owner) -> Json:
    name = labels.head_service_name(cluster.name)
    settings = cluster.spec.head_service
    spec = {"type": settings.type, "selector": {labels.COMPONENT: name}, "ports": _ports(cluster)}
    return service_of(owner, name, spec, settings.annotations)


def _ports(cluster: Cluster) -> list[Json]:
    usual, actual = Ports(), cluster.ports
    # Name: the port that people expect, and where this head listens.
    known = {
        "client": (usual.client, actual.client),
        "dashboard": (usual.dashboard, actual.dashboard),
        "ray-serve": (SERVE_PORT, SERVE_PORT),
    }
    moved = {usual.gcs: actual.gcs, **dict(known.values())}
    if cluster.keeps_state:
        known["gcs"] = (actual.gcs, actual.gcs)
        known["builds"] = (BUILDS_PORT, BUILDS_PORT)

    ports = []
    for given in cluster.spec.head_service_ports:
        target = given.target_port or known.get(given.name, (given.port,))[0]
        if isinstance(target, int):
            target = moved.get(target, target)
        ports.append({**given.model_dump(by_alias=True, exclude_none=True), "targetPort": target})

    def offer(name: str, port: int, target: int) -> None:
        if all(name != taken["name"] and port != taken["port"] for taken in ports):
            ports.append({"name": name, "port": port, "targetPort": target})

    # A moved port answers under both numbers: scripts know the usual one, its owner the new one.
    for name, (expected, listening) in known.items():
        offer(name, expected, listening)
        if listening != expected or name == "gcs":
            offer(f"{name}-{listening}", listening, listening)
    return [{"protocol": "TCP", **port} for port in ports]
