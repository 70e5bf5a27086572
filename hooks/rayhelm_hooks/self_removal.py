"""Has Kubernetes remove the cleanup hook itself, rights and all.

Argo CD leaves a post-delete hook behind when it looks for it sooner than its cache has it.
"""

from collections.abc import Sequence

from rayhelm.clients.kube import CONFIGMAPS, JOBS, SERVICE_ACCOUNTS, Kind, Kube, annotations

_RBAC = "rbac.authorization.k8s.io/v1"
_ACCOUNT = (
    SERVICE_ACCOUNTS,
    Kind(_RBAC, "Role", "roles"),
    Kind(_RBAC, "RoleBinding", "rolebindings"),
)
# Time for Argo CD to see that it has succeeded.
_LINGER_SECONDS = 15


def remove_after_its_end(kube: Kube, hook: str, config_maps: Sequence[str]) -> None:
    """`hook` is the name of its Job, and of the parts of its account."""
    job = kube.get(JOBS, kube.namespace, hook)
    if not job or "argocd.argoproj.io/tracking-id" not in annotations(job):
        return
    owned = {"metadata": {"ownerReferences": [JOBS.reference(job)]}}
    parts = [*((kind, hook) for kind in _ACCOUNT), *((CONFIGMAPS, name) for name in config_maps)]
    for kind, name in parts:
        kube.patch(kind, kube.namespace, name, owned)
    kube.patch(JOBS, kube.namespace, hook, {"spec": {"ttlSecondsAfterFinished": _LINGER_SECONDS}})
