"""What an administrator grants once, so that a namespace's admin can install the chart."""

from rayhelm.api import labels
from rayhelm_ci.generate.shapes import Json

_READ = ["get", "list", "watch"]
_WRITE = ["create", "update", "patch", "delete", "deletecollection"]


def tenant_roles() -> list[Json]:
    """Kubernetes hands the rights of `view` on to `edit`, and those of `edit` on to `admin`."""
    return [
        _role("view", {"": _READ, "/status": ["get"]}),
        _role("edit", {"": _WRITE}),
        # Nobody can grant a right that they lack, and the chart grants the operator the first.
        # OpenShift asks for the second of whoever sets blockOwnerDeletion on one of ours.
        _role("admin", {"/status": ["patch"], "/finalizers": ["update"]}),
    ]


def _role(built_in: str, verbs: dict[str, list[str]]) -> Json:
    """`verbs` is by subresource, and holds for all our kinds."""
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {
            "name": f"rayhelm-{built_in}",
            "labels": {f"rbac.authorization.k8s.io/aggregate-to-{built_in}": "true"},
        },
        "rules": [
            {"apiGroups": [labels.GROUP], "resources": [plural + part], "verbs": list(allowed)}
            for plural in ("rayclusters", "rayservices", "rayruns")
            for part, allowed in verbs.items()
        ],
    }
