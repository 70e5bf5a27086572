"""The record of a session's keys in Redis: a Job without pods, which outlives the cluster.

Its template is the pod that removes them. It is made like the head, which alone is known to reach
Redis. Without arguments it does nothing, so scaling the Job up harms no key.
"""

import copy

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.template import literal_env
from rayhelm.manifests.environment import environment
from rayhelm.manifests.identity import Owner, digest
from rayhelm.manifests.image_check import plain_check_pod
from rayhelm.manifests.parts import picked, program_text

_NAME_LOOKUP_KEYS = ("dnsConfig", "dnsPolicy", "hostAliases")
# Where certificates come from. A disk may be another pod's.
_FILE_SOURCES = {"configMap", "csi", "projected", "secret"}


def redis_record(cluster: Cluster, owner: Owner, session: str) -> Json:
    redis = cluster.spec.fault_tolerance.redis
    assert redis
    pod = plain_check_pod(cluster, owner)
    spec, head = pod["spec"], cluster.head.pod["spec"]
    spec |= picked(head, _NAME_LOOKUP_KEYS)
    container = spec["containers"][0]
    container |= {
        "name": labels.REDIS_SWEEP,
        "command": ["python3", "-ISc", program_text("redis_program.py")],
        "env": _variables(cluster, session),
    }
    # They may go with the release, and Redis may not need them.
    sources = [each.get("valueFrom", {}) for each in container["env"]]
    for source in (*sources, *container.get("envFrom", [])):
        for key in source.keys() & {"secretKeyRef", "configMapKeyRef", "secretRef", "configMapRef"}:
            source[key]["optional"] = True
    if redis.address.startswith("rediss://"):
        volumes = {x["name"]: x for x in head.get("volumes", []) if x.keys() & _FILE_SOURCES}
        mounts = [x for x in cluster.head.container.get("volumeMounts", []) if x["name"] in volumes]
        spec["volumes"], container["volumeMounts"] = list(volumes.values()), mounts
    pod_labels = pod["metadata"]["labels"] | {labels.ROLE: labels.REDIS_SWEEP}
    template = {"metadata": {"labels": pod_labels}, "spec": spec}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            # A Job's template cannot change, so another one needs another name.
            "name": f"{cluster.name[:40].rstrip('-')}-ray-redis-{digest([session, template])[:10]}",
            "namespace": owner.namespace,
            "labels": owner.metadata()["labels"] | {labels.REDIS_KEYS_OF: owner.uid},
            "annotations": {labels.SESSION: session, labels.REDIS_ADDRESS: redis.address},
        },
        "spec": {"parallelism": 0, "completions": 1, "template": template},
    }


def _variables(cluster: Cluster, session: str) -> list[Json]:
    """Those of the head that concern Redis, and the user's own `ray start` flags for it."""
    head = cluster.head
    given = {
        name: head.start_flags.get(f"redis-{name.lower()}") for name in ("USERNAME", "PASSWORD")
    }
    flags = {name: value for name, value in given.items() if value}
    # Only a start command passes through a shell.
    pattern = "RAYHELM_REDIS_{}_FLAG" if head.start_commands else "REDIS_{}"
    own = literal_env({pattern.format(name): value for name, value in flags.items()})
    variables = {
        each["name"]: each
        for each in (*environment(cluster, head, session, ""), *own)
        if "REDIS" in each["name"] or any(each["name"] in flag for flag in flags.values())
    }
    return copy.deepcopy(list(variables.values()))
