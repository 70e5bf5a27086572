"""The Kubernetes API on raw JSON. Import `lease` and `watcher` by name: no hook carries them."""

from rayhelm.clients.kube.client import Kube
from rayhelm.clients.kube.errors import ApiError
from rayhelm.clients.kube.kinds import (
    CONFIGMAPS,
    CRDS,
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    EVENTS,
    JOBS,
    LEASES,
    NETWORK_POLICIES,
    PODS,
    RAYCLUSTERS,
    RAYSERVICES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    VOLUME_CLAIMS,
    Json,
    Kind,
)

__all__ = [
    "CONFIGMAPS",
    "CRDS",
    "DEPLOYMENTS",
    "DISRUPTION_BUDGETS",
    "EVENTS",
    "JOBS",
    "LEASES",
    "NETWORK_POLICIES",
    "PODS",
    "RAYCLUSTERS",
    "RAYSERVICES",
    "SECRETS",
    "SERVICES",
    "SERVICE_ACCOUNTS",
    "VOLUME_CLAIMS",
    "ApiError",
    "Json",
    "Kind",
    "Kube",
]
