"""Reads a RayCluster or a RayService, and refuses a spec that no pod could be made from."""

import json
from dataclasses import dataclass
from typing import Any

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.size import oversized
from rayhelm.state.faults import Fault
from rayhelm.validation.check import check_cluster

# No spec below this can make a pod too large, and building its pods is half the time of reading it.
SURELY_SMALL_BYTES = 8 * 2**10


@dataclass
class Spec:
    generation: int = 0
    last_good: Cluster | None = None
    invalid: Fault | None = None
    """What is wrong with the latest."""

    def update(self, metadata: Json, spec: Any) -> None:
        """Read each generation once."""
        if self.generation == metadata["generation"]:
            return
        read, self.generation = read_spec(metadata["name"], spec), metadata["generation"]
        if isinstance(read, Fault):
            self.invalid = read
        else:
            self.last_good, self.invalid = read, None


def read_spec(name: str, spec: Any) -> Cluster | Fault:
    cluster, findings = check_cluster(name, spec)
    if cluster and len(json.dumps(spec)) < SURELY_SMALL_BYTES:
        return cluster
    errors = [str(each) for each in (oversized(cluster) if cluster else findings) if each.is_error]
    return cluster if cluster and not errors else Fault("InvalidSpec", "\n".join(errors))


def owner_of(resource: Json) -> Owner:
    metadata = resource["metadata"]
    release = metadata.get("labels", {}).get(labels.RELEASE)
    return Owner(
        metadata["name"], metadata["namespace"], metadata["uid"], release, resource["kind"]
    )
