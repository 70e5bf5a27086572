"""Updates a Service, and leaves alone what others have added to it."""

from rayhelm.api import labels
from rayhelm.api.merge import Json


def updated_service(live: Json, wanted: Json) -> Json:
    """Return `live` with our fields set. Addresses, node ports and others' annotations stay."""
    metadata = live.get("metadata") or wanted["metadata"]
    spec = live.get("spec", {})
    annotations = dict(metadata.get("annotations", {}))
    for key in annotations.pop(labels.OWN_ANNOTATIONS, "").split():
        annotations.pop(key, None)
    if own := wanted["metadata"].get("annotations"):
        annotations |= {**own, labels.OWN_ANNOTATIONS: " ".join(sorted(own))}
    metadata = {key: value for key, value in metadata.items() if key != "annotations"}
    metadata["labels"] = metadata.get("labels", {}) | wanted["metadata"]["labels"]
    if annotations:
        metadata["annotations"] = annotations
    node_ports = {
        port.get("name"): {"nodePort": port["nodePort"]}
        for port in spec.get("ports", [])
        if "nodePort" in port and wanted["spec"]["type"] != "ClusterIP"
    }
    ports = [node_ports.get(port["name"], {}) | port for port in wanted["spec"].get("ports", [])]
    return {
        **wanted,
        **live,
        "metadata": metadata,
        "spec": spec | wanted["spec"] | ({"ports": ports} if ports else {}),
    }
