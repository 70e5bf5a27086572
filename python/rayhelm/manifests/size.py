"""Finds pods that are too large for Kubernetes to take, or for Linux to start."""

from collections.abc import Iterable, Iterator

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys, value_at
from rayhelm.api.merge import Json
from rayhelm.manifests import manifests
from rayhelm.validation.findings import Finding, error

# Kubernetes' limit, less room for the annotations that come later.
_MOST_ANNOTATION_BYTES = 256 * 2**10 - 512
_MOST_VARIABLE_BYTES = 128 * 2**10 - 1
_FIX = "Move long texts to a ConfigMap, and mount it."


def oversized(cluster: Cluster, keys: Keys = ()) -> Iterator[Finding]:
    """`keys` lead to the cluster's settings."""
    for pod in (each for each in manifests(cluster, "") if each["kind"] == "Pod"):
        place = (*keys, "podTypes", pod["metadata"]["labels"][labels.POD_TYPE])
        yield from (error("pod-too-large", place, message, _FIX) for message in _excesses(pod))


def oversized_in_values(clusters: Iterable[Cluster], values: Json) -> Iterator[Finding]:
    for cluster in clusters:
        entry = ("clusters", cluster.name)
        yield from oversized(cluster, () if value_at(values, entry) is None else entry)


def _excesses(pod: Json) -> Iterator[str]:
    size = sum(_bytes(f"{key}{text}") for key, text in pod["metadata"]["annotations"].items())
    if size > _MOST_ANNOTATION_BYTES:
        yield (
            f"Its pod would carry {size // 2**10} KiB of annotations, and Kubernetes allows 256. "
            "They hold its commands and, on the head, the compressed spec."
        )
    for variable in pod["spec"]["containers"][0]["env"]:
        size = _bytes(f"{variable['name']}={variable.get('value', '')}")
        if size > _MOST_VARIABLE_BYTES:
            yield (
                f"Its variable {variable['name']} has {size // 2**10} KiB, and Linux starts no "
                "program with one of 128 or more."
            )


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
