"""Quick reads from the API server. Polling through kubectl would cost the pods their CPU."""

import functools
import json
import os
from urllib.parse import urlencode

from kubernetes import client, config

GROUPS = {
    "rayclusters": "apis/cluster.ray.io/v1",
    "rayservices": "apis/cluster.ray.io/v1",
    "rayruns": "apis/cluster.ray.io/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "deployments": "apis/apps/v1",
    "jobs": "apis/batch/v1",
    "cronjobs": "apis/batch/v1",
    "leases": "apis/coordination.k8s.io/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "apis/rbac.authorization.k8s.io/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "ingresses": "apis/networking.k8s.io/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
    "applications": "apis/argoproj.io/v1alpha1",
    "gitrepositories": "apis/source.toolkit.fluxcd.io/v1",
    "helmreleases": "apis/helm.toolkit.fluxcd.io/v2",
}


@functools.cache
def _connection():
    settings = client.Configuration()
    config.load_kube_config(os.environ["KUBECONFIG"], client_configuration=settings)
    return settings.host, client.ApiClient(settings).rest_client.pool_manager


def request(namespace, plural, name="", **query):
    host, pool = _connection()
    path = f"{GROUPS.get(plural, 'api/v1')}/namespaces/{namespace}/{plural}/{name}".rstrip("/")
    streams = "watch" in query
    return pool.request(
        "GET",
        f"{host}/{path}?{urlencode(query)}",
        preload_content=not streams,
        timeout=None if streams else 60,
    )


def read(namespace, plural, name="", **query):
    """An object or a list, or None for an object that does not exist."""
    response = request(namespace, plural, name, **query)
    if name and response.status == 404:
        return None
    assert response.status == 200, f"{plural} {name}: {response.data.decode()}"
    return json.loads(response.data)
