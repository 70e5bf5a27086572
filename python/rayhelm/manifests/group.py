"""What makes a pod one host of a group: its names, its peers, its place and its gang."""

from dataclasses import dataclass

from rayhelm.api import kueue, labels, tpu
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.parts import service_of

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class Host:
    group: str
    """Never used again, since Kueue takes a group's name for one admission only."""
    group_index: int
    """The lowest that no other group of the type has. Host names are made from it."""
    index: int

    def labels(self, pod_type: ResolvedType) -> dict[str, str]:
        """For Kubernetes and for Ray alike."""
        return {
            labels.HOST_GROUP: self.group,
            labels.GROUP_INDEX: str(self.group_index),
            labels.HOST_INDEX: str(self.index),
            labels.HOSTS: str(pod_type.hosts),
        }

    def peers(self, cluster: Cluster, pod_type: ResolvedType) -> list[str]:
        """All hosts of the group in their order, this one too."""
        service = labels.hosts_service_name(cluster.name)
        names = (labels.hostname(pod_type.name, self.group_index, n) for n in range(pod_type.hosts))
        return [f"{name}.{service}" for name in names]

    def variables(self, cluster: Cluster, pod_type: ResolvedType) -> dict[str, str]:
        return {
            "RAYHELM_GROUP": self.group,
            "RAYHELM_GROUP_INDEX": str(self.group_index),
            "RAYHELM_HOST_INDEX": str(self.index),
            "RAYHELM_HOSTS": str(pod_type.hosts),
            "RAYHELM_PEERS": ",".join(self.peers(cluster, pod_type)),
        }


def join_group(cluster: Cluster, pod_type: ResolvedType, host: Host, pod: Json) -> None:
    metadata, spec = pod["metadata"], pod["spec"]
    service = labels.hosts_service_name(cluster.name)
    metadata["labels"] |= {**host.labels(pod_type), labels.COMPONENT: service}
    spec["hostname"] = labels.hostname(pod_type.name, host.group_index, host.index)
    spec["subdomain"] = service
    if kueue.QUEUE in metadata["labels"]:
        metadata["labels"][kueue.GROUP] = host.group
        # Else Kueue keeps deleted hosts, and their quota, until others take their place.
        metadata["annotations"] |= {kueue.GROUP_SIZE: str(pod_type.hosts), kueue.RETRIABLE: "false"}
    if key := pod_type.topology_key or (tpu.NODE_POOL if pod_type.tpu_chips else ""):
        own = {"matchLabels": {labels.HOST_GROUP: host.group}}
        _require(spec, "podAffinity", {"topologyKey": key, "labelSelector": own})
    if pod_type.tpu_chips:
        # Two groups that each got a part of one slice could never run.
        others = [
            {"key": labels.HOST_GROUP, "operator": "Exists"},
            {"key": labels.HOST_GROUP, "operator": "NotIn", "values": [host.group]},
        ]
        term = {"labelSelector": {"matchExpressions": others}, "namespaceSelector": {}}
        _require(spec, "podAntiAffinity", {"topologyKey": key, **term})


def _require(spec: Json, kind: str, term: Json) -> None:
    spec.setdefault("affinity", {}).setdefault(kind, {}).setdefault(_REQUIRED, []).append(term)


def hosts_service(cluster: Cluster, owner: Owner) -> Json | None:
    """The headless Service under which hosts have their names, if the cluster has groups."""
    if not cluster.has_groups:
        return None
    name = labels.hosts_service_name(cluster.name)
    spec = {
        "type": "ClusterIP",
        "clusterIP": "None",
        # Hosts look each other up before they start Ray.
        "publishNotReadyAddresses": True,
        "selector": {labels.COMPONENT: name},
    }
    return service_of(owner, name, spec)
