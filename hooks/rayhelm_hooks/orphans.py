"""Removes what a failed upgrade has made, and the next one lacks.

Helm compares an upgrade with the last revision that succeeded, so it would leave these for ever.
"""

import base64
import gzip
import json
from collections.abc import Iterator

import yaml

from rayhelm.api import labels
from rayhelm.clients.kube import (
    CONFIGMAPS,
    CRON_JOBS,
    JOBS,
    RAYCLUSTERS,
    RAYSERVICES,
    SECRETS,
    Json,
    Kube,
    label,
)

# Those that start pods, and a job's definition.
_KINDS = {kind.name: kind for kind in (RAYCLUSTERS, RAYSERVICES, JOBS, CRON_JOBS, CONFIGMAPS)}
Objects = set[tuple[str, str]]


def helm_record(kube: Kube, release: str, revision: int) -> Json | None:
    return kube.get(SECRETS, kube.namespace, f"sh.helm.release.v1.{release}.v{revision}")


def remove_orphans(kube: Kube, release: str, revision: int) -> Iterator[str]:
    """Yields what it did."""
    for kind_name, name in sorted(_orphans(kube, release, revision)):
        kind = _KINDS[kind_name]
        found = kube.get(kind, kube.namespace, name)
        if found and _is_helms_to_delete(found, release):
            kube.delete(kind, kube.namespace, name, found["metadata"]["uid"])
            yield f"Removed the {kind_name} {name}, which only a failed upgrade had."


def _is_helms_to_delete(obj: Json, release: str) -> bool:
    """Not a namesake that has an owner, as the Job that the operator makes for `wait: false`."""
    metadata = obj["metadata"]
    is_kept = metadata.get("annotations", {}).get("helm.sh/resource-policy") == "keep"
    return label(obj, labels.RELEASE) == release and not (is_kept or "ownerReferences" in metadata)


def _orphans(kube: Kube, release: str, revision: int) -> Objects:
    of_failed: Objects = set()
    for earlier in range(revision - 1, 0, -1):
        if not (record := helm_record(kube, release, earlier)):
            break
        if label(record, "status") != "failed":
            # Helm itself sees to what this one has.
            of_failed -= _objects(record) if of_failed else set()
            break
        of_failed |= _objects(record)
    coming = helm_record(kube, release, revision) if of_failed else None
    return of_failed - _objects(coming) if coming else set()


def _objects(record: Json) -> Objects:
    packed = base64.b64decode(base64.b64decode(record["data"]["release"]))
    manifest = json.loads(gzip.decompress(packed))["manifest"]
    objects = filter(None, yaml.load_all(manifest, yaml.CBaseLoader))
    return {(each["kind"], each["metadata"]["name"]) for each in objects if each["kind"] in _KINDS}
