"""The template hash of charts 0.1.0 and 0.2.0, by which their pods are judged once.

This formula never changes. A key that is newer than it replaces no such pod until it is stamped.
"""

from collections.abc import Iterator
from itertools import combinations

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json, overlay
from rayhelm.api.template import plain
from rayhelm.manifests.identity import digest


def first_hashes(cluster: Cluster, pod_type: ResolvedType) -> Iterator[str]:
    """All that a pod can carry which was made from these settings."""
    if cluster.spec.storage or cluster.volume:
        # No such pod ships its logs or has the claim, and a new stamp would hide that.
        return
    redis = cluster.spec.fault_tolerance.redis
    settings = {
        "type": pod_type.name,
        "labels": pod_type.ray_labels,
        "params": {} if pod_type.start_commands else pod_type.ray_start_params,
        "setup": pod_type.setup_commands,
        "start": pod_type.start_commands,
        "hosts": pod_type.hosts > 1 and pod_type.hosts,
        "topologyKey": pod_type.topology_key,
        "queue": pod_type.queue,
        "token": cluster.token_secret,
        "restricted": cluster.spec.restricted,
        "usageStats": cluster.spec.usage_stats,
        "redis": redis,
        "serving": cluster.fixed_serving,
    }
    settings = {key: value for key, value in settings.items() if value}
    pod, in_the_pod = pod_type.fixed_pod, pod_type.size.other_accelerators
    accelerators = [k for k, n in in_the_pod.items() if pod_type.ray_resources.get(k) == n]
    with_metadata = overlay(pod, {"metadata": config_metadata(cluster, pod_type)})
    # An accelerator counted only if the values named it as a resource of Ray's.
    for left_out in (
        x for n in range(len(accelerators) + 1) for x in combinations(accelerators, n)
    ):
        resources = {k: n for k, n in pod_type.ray_resources.items() if k not in left_out}
        for each in (pod, with_metadata):
            yield digest(settings | {"pod": each, "resources": {"GPU": 0.0} | resources})


def config_metadata(cluster: Cluster, pod_type: ResolvedType) -> Json:
    """What `podConfig` gives. A pod of 0.1.0 has these labels and annotations, and no note."""
    own = (each for each in cluster.spec.pod_types if each.name == pod_type.name)
    metadata: Json = {}
    for layer in (cluster.spec.pod_defaults, *own):
        if layer and layer.pod_config and layer.pod_config.metadata:
            metadata = overlay(metadata, plain(layer.pod_config.metadata))
    return metadata
