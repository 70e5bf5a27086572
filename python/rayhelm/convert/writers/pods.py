"""The Service and one pod of each type, as the operator would create them."""

from rayhelm.api.merge import Json
from rayhelm.convert.draft import Draft
from rayhelm.manifests import manifests


def write_pods(draft: Draft) -> list[Json]:
    namespace = draft.metadata.get("namespace")
    objects = manifests(draft.resolved(), namespace or "default")
    if not namespace:
        # So that kubectl puts them wherever it is told to.
        for manifest in objects:
            manifest["metadata"].pop("namespace", None)
    for key in ("labels", "annotations"):
        draft.metadata.drop(key, "Not carried: it belongs to the RayCluster, not to its pods.")
    return objects
