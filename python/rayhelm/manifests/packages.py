"""What the pods are told about `packages`, and the program with which they build and share."""

import json
from collections.abc import Iterable

from rayhelm.api.cluster import Cluster
from rayhelm.api.packages import Build
from rayhelm.manifests.identity import digest
from rayhelm.manifests.parts import packed_program

_MODULES = (
    *(f"supervisor/{name}" for name in ("plan", "processes", "notes", "messages", "build")),
    *("storage/layout", "storage/stores"),
    *(f"packages/{name}" for name in ("inventory", "head_link", "installer", "activation")),
    *(f"packages/{name}" for name in ("keeping", "of_cluster", "of_runs", "main")),
)


def builds_program() -> str:
    return packed_program(*_MODULES)


def list_digest(cluster: Cluster) -> str:
    return digest(cluster.spec.packages)


def build_order(cluster: Cluster, known: Iterable[Build], *, is_trial: bool = False) -> str:
    """The list itself is in the head's spec. `owner` names the folder in the storage."""
    serving, own = cluster.spec.serving, list_digest(cluster)
    order = {
        "listDigest": own,
        "owner": serving.service if serving else cluster.name,
        "isTrial": is_trial,
        "builds": [each.model_dump(by_alias=True) for each in known if each.list_digest == own],
    }
    return json.dumps(order)
