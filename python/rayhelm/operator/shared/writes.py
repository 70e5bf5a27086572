"""Keeps an object as we want it, and leaves alone what others have added to it."""

from collections.abc import Callable
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.merge import Json

Settled = dict[str, tuple[Json, str]]
"""What was wanted of each object, and the resourceVersion that came of it."""


@dataclass(frozen=True)
class Write:
    manifest: Json
    is_new: bool = False
    wanted: Json | None = None
    """Where admission may change it: what we asked for."""
    told: tuple[tuple[str, str], ...] = ()
    """The Events to record once it has landed."""


def needed_write(
    wanted: Json, live: Json | None, updated: Callable[[Json, Json], Json], settled: Settled
) -> Write | None:
    # What admission made of our write stands, or we would fight it for ever.
    if live and settled_as(wanted, live).items() <= settled.items():
        return None
    if (manifest := updated(live or {}, wanted)) != live:
        return Write(manifest, live is None, wanted)
    settled |= settled_as(wanted, manifest)
    return None


def settled_as(wanted: Json | None, stored: Json) -> Settled:
    name, version = stored["metadata"]["name"], stored["metadata"]["resourceVersion"]
    return {f"{wanted['kind']}/{name}": (wanted, version)} if wanted else {}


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
