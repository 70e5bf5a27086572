"""From values files to the RayClusters that the chart renders."""

from typing import Any

from rayhelm.api.fields import types_by_key
from rayhelm.api.keys import Keys, value_at
from rayhelm.api.merge import Json, without_nulls
from rayhelm.api.model import ClusterSettings

CLUSTER_KEYS = frozenset(["podTypes", "serve", *types_by_key(ClusterSettings)])


def merge_values(*values: Json) -> Json:
    """Merge as `helm -f a -f b` does: maps by key, while a list, a scalar or a null replaces."""
    merged: Json = {}
    for layer in values:
        for key, value in layer.items():
            below = merged.get(key)
            both_maps = isinstance(value, dict) and isinstance(below, dict)
            merged[key] = merge_values(merged[key], value) if both_maps else value
    return merged


def cluster_values(values: Json, release_name: str) -> dict[str, Json]:
    """Return each cluster's values: its entry of `clusters`, merged over the top-level keys."""
    if values.get("operatorOnly"):
        return {}
    shared = {key: value for key, value in values.items() if key != "clusters"}
    own = _maps(values.get("clusters")) or {release_name: {}}
    return {name: merge_values(shared, entry) for name, entry in own.items()}


def cluster_specs(values: Json, release_name: str) -> dict[str, Json]:
    """Return the `spec` of each RayCluster or RayService that the chart renders, by name."""
    clusters = cluster_values(values, release_name)
    return {name: without_nulls(cluster_spec(own)) for name, own in clusters.items()}


def entry_keys(values: Json, cluster: str) -> Keys:
    """Where a cluster's own keys stand in the values."""
    keys = ("clusters", cluster)
    return () if value_at(values, keys) is None else keys


def cluster_spec(values: Json) -> Json:
    """Return the `spec` for one of `cluster_values`. Its nulls stay, so that list indexes do."""
    spec = {key: value for key, value in values.items() if key in CLUSTER_KEYS}
    types = _maps(values.get("podTypes"))
    spec["podTypes"] = [{**settings, "name": name} for name, settings in types.items()]
    if isinstance(applications := value_at(spec, ("serve", "config", "applications")), list):
        marked = [_with_no_route_marked(each) for each in applications]
        spec = merge_values(spec, {"serve": {"config": {"applications": marked}}})
    return spec


def _with_no_route_marked(application: Any) -> Any:
    """A null would count as absent, and Serve would then publish the application at /."""
    is_null = isinstance(application, dict) and application.get("route_prefix", "") is None
    return {**application, "route_prefix": ""} if is_null else application


def _maps(named: Any) -> dict[str, Json]:
    names = sorted(named) if isinstance(named, dict) else []
    return {name: named[name] for name in names if isinstance(named[name], dict)}
