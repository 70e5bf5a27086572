"""The empty pod that keeps Karpenter from consolidating a node where work runs."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.manifests.head import NEVER_READY, helper_pod, starting_spec
from rayhelm.manifests.identity import Owner

# It has to fit on a node that Karpenter has made just large enough.
_SIZE = {"requests": {"cpu": "1m", "memory": "4Mi"}, "limits": {"cpu": "100m", "memory": "32Mi"}}
# Karpenter's drain waits for no pod that tolerates its taint.
_OUTLASTS_A_DRAIN = {"key": "karpenter.sh/disrupted", "operator": "Exists", "effect": "NoSchedule"}


def guard_pod(cluster: Cluster, beside: ResolvedType, owner: Owner, node: str) -> Json:
    """On the image of the pod that it guards, which that node has."""
    spec = starting_spec(cluster, beside)
    for key in ("nodeSelector", "affinity"):
        spec.pop(key, None)
    container = spec["containers"][0]
    for key in ("env", "envFrom"):
        container.pop(key, None)
    container |= {"name": labels.GUARD, "command": ["sleep", "infinity"], "resources": _SIZE}
    spec |= {
        "nodeName": node,
        "tolerations": [*spec.get("tolerations", []), _OUTLASTS_A_DRAIN],
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        **NEVER_READY,
    }
    pod = helper_pod(cluster, owner, labels.GUARD, spec)
    pod["metadata"]["annotations"] = {labels.NO_DISRUPTION: "true", labels.EVICTABLE: "true"}
    return pod
