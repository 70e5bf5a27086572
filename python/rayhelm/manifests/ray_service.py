"""What a RayService is made of: its RayClusters, its two Services and its disruption budget."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, resolve
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec
from rayhelm.api.serve import ServeConfig
from rayhelm.manifests.head_service import head_service
from rayhelm.manifests.identity import Owner, digest
from rayhelm.manifests.parts import service_of
from rayhelm.validation.serve_reader import read_serve_config

# With a hyphen and five characters more, it is as long as a cluster's name may be.
_LONGEST_STEM = 48


def member_name(owner: Owner, serial: int) -> str:
    """The same at each try, so that a creation whose answer was lost is not made twice."""
    return f"{owner.name[:_LONGEST_STEM].rstrip('-')}-{digest([owner.uid, serial])[:5]}"


def member_spec(service: Cluster, uid: str, code: str | None = None) -> Json:
    """The spec of a RayCluster that runs the whole service."""
    assert service.serve
    config = read_serve_config(service.serve)
    # Only the RayService's own head Service leads in from outside.
    left_out = {"serve", "head_service", "head_service_ports", "suspend", "sleep_after_minutes"}
    spec = service.spec.model_dump(by_alias=True, exclude_unset=True, exclude=left_out)
    if secret := service.token_secret:
        spec["auth"] = {"existingSecret": secret[0], "existingSecretKey": secret[1]}
        if service.spec.auth.allow_unauthenticated_exposure:
            spec["auth"]["allowUnauthenticatedExposure"] = True
    spec["serving"] = {
        "service": service.name,
        "uid": uid,
        "httpPort": config.http_port,
        **({"grpcPort": config.grpc_port} if config.grpc_port else {}),
        "tls": config.has_tls,
        "workersHaveProxies": config.proxy_location == "EveryNode",
        **({"code": code} if code else {}),
    }
    return spec


def first_member(service: Cluster, owner: Owner, code: str | None = None) -> Cluster:
    return resolve(
        member_name(owner, 1), ClusterSpec.model_validate(member_spec(service, owner.uid, code))
    )


def serve_service_name(service: Cluster) -> str:
    assert service.serve
    return service.serve.service.name or labels.serve_service_name(service.name)


def serve_service(service: Cluster, owner: Owner, config: ServeConfig) -> Json:
    assert service.serve
    settings = service.serve.service
    numbers = {"serve": config.http_port, "grpc": config.grpc_port}
    # By name, since two clusters that listen on different ports may stand in it together.
    ports = [
        {"name": name, "protocol": "TCP", "port": number, "targetPort": labels.proxy_port(name)}
        for name, number in numbers.items()
        if number
    ]
    spec = {"type": settings.type, "selector": {labels.SERVES: service.name}, "ports": ports}
    return service_of(owner, serve_service_name(service), spec, settings.annotations)


def stable_head_service(service: Cluster, owner: Owner, member: str) -> Json:
    manifest = head_service(service, owner)
    manifest["spec"]["selector"] = {labels.COMPONENT: labels.head_service_name(member)}
    # By number, since a port that is the proxy's loses the name that the user gave it.
    declared = {x.get("name"): x["containerPort"] for x in service.head.container.get("ports", [])}
    for port in manifest["spec"]["ports"]:
        port["targetPort"] = declared.get(port["targetPort"], port["targetPort"])
    return manifest


def disruption_budget(owner: Owner, min_available: int) -> Json:
    """A count, since Kubernetes works out a share only for pods of a kind that it can scale."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": labels.disruption_budget_name(owner.name), **owner.metadata()},
        "spec": {
            "selector": {"matchLabels": {labels.SERVES: owner.name, labels.ROLE: labels.WORKER}},
            "minAvailable": min_available,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    }
