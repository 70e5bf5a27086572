"""The metadata of a RayCluster, without what servers and tools stamp on it."""

from rayhelm.convert.fields import Fields

_STAMPED_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
)
_STAMPED_PREFIXES = (
    "kubectl.kubernetes.io/",
    "kopf.zalando.org/",
    "meta.helm.sh/",
    "helm.sh/chart",
    "app.kubernetes.io/managed-by",
    "controller-tools.k8s.io",
)
_STAMPED = "Left out: a server or a tool wrote it."


def read_metadata(manifest: Fields) -> Fields:
    manifest.omit("apiVersion", "kind")
    manifest.drop("status", _STAMPED)
    source, metadata = manifest.section("metadata"), manifest.blank()
    source.drop_all(_STAMPED_FIELDS, _STAMPED)
    source.drop("finalizers", "Left out: the operator needs no finalizer, and removes none.")
    for key in ("name", "namespace"):
        if text := source.take_text(key):
            metadata.put(key, text, source.place_of(key))
    for key in ("labels", "annotations"):
        entries = source.section(key)
        for name in list(entries):
            if name.startswith(_STAMPED_PREFIXES):
                entries.drop(name, _STAMPED)
            else:
                metadata.places[key] = entries.place
                metadata.made(key).put(name, entries.take_text(name), entries.place_of(name))
    return metadata
