"""Who may connect to a cluster's pods: by default where Ray has no token, or as the values say."""

from collections.abc import Iterable

from rayhelm.api import labels
from rayhelm.api.api_types import typed
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec
from rayhelm.api.release import NetworkPolicy
from rayhelm.manifests.identity import Owner

_OWN_NAMESPACE: Json = {"podSelector": {}}
_OPERATOR = {"app.kubernetes.io/name": "rayhelm", "app.kubernetes.io/component": "operator"}
# Names follow a start command that moves a port. Numbers serve a podConfig that renames one.
_CLIENT_PORTS = ("client", 10001, "dashboard", 8265, 8000)
_METRICS_PORTS = ("metrics", 8080)


def default_policy(
    cluster: Cluster, owner: Owner, operator_namespace: str, left_out: Iterable[dict[str, str]]
) -> Json:
    """Stands in for the token. `left_out` has the labels of pods that it must not select."""
    serving = cluster.spec.serving
    rules: list[Json] = [{"from": [_OWN_NAMESPACE, _operators(operator_namespace)]}]
    if serving:
        # Serve never asks for a token, so it stays as reachable as with any other Ray.
        rules.append({"ports": _ports(filter(None, (serving.http_port, serving.grpc_port)))})
    selector: Json = {"matchLabels": {labels.CLUSTER: cluster.name}}
    for pod in left_out:
        key = labels.POD_TYPE if labels.POD_TYPE in pod else labels.ROLE  # the waker has no type
        unlike = {"key": key, "operator": "NotIn", "values": [pod[key]]}
        selector.setdefault("matchExpressions", []).append(unlike)
    metadata = {"name": labels.default_policy_name(cluster.name), **owner.metadata()}
    return _policy(metadata, selector, rules)


def policy_from_values(spec: ClusterSpec, settings: NetworkPolicy, metadata: Json) -> Json:
    """The chart's policy, for a RayCluster of no release that has this metadata."""
    selector = {"matchLabels": {labels.CLUSTER: metadata["name"]}}
    rules: list[Json] = [
        {"from": [{"podSelector": selector}]},
        {"from": [_operators(settings.operator_namespace)]},
    ]
    clients = [_OWN_NAMESPACE] if settings.clients is None else settings.clients
    targets = (each.target_port or each.port for each in spec.head_service_ports)
    for peers, ports in (
        (clients, [*_CLIENT_PORTS, *targets]),
        (settings.scrapers, _METRICS_PORTS),
    ):
        # A rule without peers would admit everyone.
        if peers:
            rules.append({"from": typed(peers, "[]NetworkPolicyPeer"), "ports": _ports(ports)})
    return _policy({**metadata, "name": f"{metadata['name']}-ray"}, selector, rules)


def selects(selector: Json, pod_labels: dict[str, str]) -> bool:
    """Whether a Kubernetes label selector matches."""

    def holds(expression: Json) -> bool:
        value, values = pod_labels.get(expression["key"]), expression.get("values", ())
        return {
            "In": value in values,
            "NotIn": value not in values,
            "Exists": value is not None,
            "DoesNotExist": value is None,
        }[expression["operator"]]

    has_labels = bool(selector.get("matchLabels", {}).items() <= pod_labels.items())
    return has_labels and all(map(holds, selector.get("matchExpressions", ())))


def _operators(namespace: str | None) -> Json:
    where = {"matchLabels": {"kubernetes.io/metadata.name": namespace}} if namespace else {}
    return {"podSelector": {"matchLabels": _OPERATOR}, "namespaceSelector": where}


def _ports(ports: Iterable[int | str]) -> list[Json]:
    return [{"port": port, "protocol": "TCP"} for port in dict.fromkeys(ports)]


def _policy(metadata: Json, selector: Json, rules: list[Json]) -> Json:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": metadata,
        "spec": {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": rules},
    }
