"""Where a new pod would rather run. None of it is required, or part of the template hash."""

import copy

from rayhelm.api import labels
from rayhelm.api.merge import Json

_HOSTNAME = "kubernetes.io/hostname"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SPOT_WITH_KARPENTER = {"karpenter.sh/capacity-type": "spot"}
# Karpenter makes no node for a pod that names a cloud's label which it does not know.
_SPOT_OTHERWISE = {
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
}
LOST_NODE_TAINTS = "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"
BRIEF_SECONDS = 5


def with_preferences(pod: Json, *, has_karpenter: bool, avoids_lost: bool) -> Json:
    """A user's own preferences take the place of ours."""
    own_labels, spec = pod["metadata"]["labels"], dict(pod["spec"])
    affinity, role = copy.deepcopy(spec.get("affinity", {})), own_labels[labels.ROLE]
    if role == labels.HEAD:
        spot = _SPOT_WITH_KARPENTER if has_karpenter else _SPOT_OTHERWISE
        rules = [{"key": key, "operator": "NotIn", "values": [x]} for key, x in spot.items()]
        not_spot = {"weight": 50, "preference": {"matchExpressions": rules}}
        affinity.setdefault("nodeAffinity", {}).setdefault(_PREFERRED, [not_spot])
    if role == labels.WORKER and labels.SERVICE in own_labels and not _has_neighbours(pod):
        alike = {key: own_labels[key] for key in (labels.CLUSTER, labels.ROLE)}
        spread = {"maxSkew": 1, "topologyKey": _HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway"}
        constraint = {**spread, "labelSelector": {"matchLabels": alike}}
        spec.setdefault("topologySpreadConstraints", [constraint])
    if avoids_lost and "nodeName" not in spec:
        # Until Kubernetes has noticed, a dead machine looks like the emptiest.
        lost = {"matchExpressions": [{"key": labels.LOST, "operator": "Exists"}]}
        term = {"weight": 100, "podAffinityTerm": {"topologyKey": _HOSTNAME, "labelSelector": lost}}
        affinity.setdefault("podAntiAffinity", {}).setdefault(_PREFERRED, []).append(term)
    return {**pod, "spec": spec | ({"affinity": affinity} if affinity else {})}


def with_brief_tolerations(given: list[Json]) -> list[Json]:
    """For a pod that holds no work. Kubernetes would leave it on a lost node for 5 minutes."""
    brief = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": BRIEF_SECONDS}
    others = [each for each in given if each.get("key") not in LOST_NODE_TAINTS]
    return [*({"key": key, **brief} for key in LOST_NODE_TAINTS), *others]


def _has_neighbours(pod: Json) -> bool:
    """A group's hosts belong together, and a user may have said whom a pod is to be near."""
    rules = pod["spec"].get("affinity", {}).keys() & {"podAffinity", "podAntiAffinity"}
    return bool(rules) or labels.HOST_GROUP in pod["metadata"]["labels"]
