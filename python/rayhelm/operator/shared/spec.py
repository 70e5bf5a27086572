"""Reads a RayCluster's spec, and refuses one that no pod could be made from."""

import json
from typing import Any

from rayhelm.api.cluster import Cluster
from rayhelm.manifests.size import oversized
from rayhelm.operator.shared.pod import Fault
from rayhelm.validation.check import check_cluster

# No spec below this can make a pod too large, and building its pods is half the time of reading it.
SURELY_SMALL_BYTES = 8 * 2**10


def read_spec(name: str, spec: Any) -> Cluster | Fault:
    cluster, findings = check_cluster(name, spec)
    if cluster and len(json.dumps(spec)) < SURELY_SMALL_BYTES:
        return cluster
    errors = [str(each) for each in (oversized(cluster) if cluster else findings) if each.is_error]
    return cluster if cluster and not errors else Fault("InvalidSpec", "\n".join(errors))
