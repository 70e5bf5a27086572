"""rayhelm's own RayCluster or RayService, for an operator that is already installed."""

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.api.values import CLUSTER_KEYS
from rayhelm.convert.draft import Draft
from rayhelm.convert.writers.values import in_order


def write_raycluster(draft: Draft) -> Json:
    spec = {key: value for key, value in in_order(draft).items() if key in CLUSTER_KEYS}
    if "podTypes" in spec:
        spec["podTypes"] = [{"name": name, **own} for name, own in spec["podTypes"].items()]
    return {
        "apiVersion": labels.API_VERSION,
        "kind": labels.SERVICE_KIND if "serve" in spec else labels.KIND,
        "metadata": metadata_of(draft),
        "spec": spec,
    }


def metadata_of(draft: Draft) -> Json:
    keys = ("name", "namespace", "labels", "annotations")
    return {key: draft.metadata[key] for key in keys if draft.metadata.get(key)}
