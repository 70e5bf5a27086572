"""The user's labels and annotations on a pod, and the note by which they can be changed later."""

import json
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import digest

PARTS = ("labels", "annotations")


@dataclass(frozen=True)
class Metadata:
    """What the spec asks of one type's pods."""

    given: Json
    """The user's labels and annotations, less those that cannot change on a running pod."""
    defaults: Json
    """Ours, which the user's may override."""
    note: str
    """Empty if nothing is given."""

    @classmethod
    def of(cls, cluster: Cluster, pod_type: ResolvedType) -> "Metadata":
        written = pod_type.pod["metadata"]
        given = {
            part: {k: v for k, v in written.get(part, {}).items() if _may_change(part, k)}
            for part in PARTS
        }
        component = {labels.LEGACY_COMPONENT: labels.head_service_name(cluster.name)}
        # For `kubectl exec` and `logs`, where a mesh puts its proxy first.
        container = {"kubectl.kubernetes.io/default-container": pod_type.container["name"]}
        defaults = {
            "labels": component if pod_type.is_head else {},
            "annotations": eviction_notes(is_busy=True) | container,
        }
        return cls(given, defaults, note_of(given))


def eviction_notes(*, is_busy: bool, is_guarded: bool = False) -> dict[str, str | None]:
    """A node autoscaler cannot tell a busy Ray pod from an idle one. None is for no annotation."""
    return {
        labels.EVICTABLE: "false" if is_busy else "true",
        labels.NO_DISRUPTION: "true" if is_busy and not is_guarded else None,
    }


def note_of(given: Json) -> str:
    """A digest of what a pod was given, and the keys of that."""
    keys = {part: sorted(given.get(part, {})) for part in PARTS}
    listed = json.dumps(keys, separators=(",", ":"))
    return f"{digest(given)} {listed}" if any(keys.values()) else ""


def noted_keys(note: str, part: str) -> list[str]:
    try:
        return [key for key in json.loads(note.split()[-1])[part] if _may_change(part, key)]
    except (ValueError, LookupError, TypeError, AttributeError):
        return []


def _may_change(part: str, key: str) -> bool:
    is_ours = key.startswith(f"{labels.GROUP}/") or (part == "labels" and key in labels.OWN_LABELS)
    return not is_ours and not key.startswith(labels.APPARMOR_PREFIX)
