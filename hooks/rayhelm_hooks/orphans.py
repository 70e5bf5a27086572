"""Removes what a failed upgrade has made, and the next one lacks.

Helm compares an upgrade with the last revision that succeeded, so it would leave these for ever.
"""

from collections.abc import Iterator

from rayhelm.api import labels
from rayhelm.clients.kube import (
    CONFIGMAPS,
    CRON_JOBS,
    JOBS,
    RAYCLUSTERS,
    RAYSERVICES,
    Json,
    Kube,
    annotations,
    label,
)
from rayhelm_hooks.helm_records import objects_in, record_of

# Those that start pods, and a job's definition.
_KINDS = {kind.name: kind for kind in (RAYCLUSTERS, RAYSERVICES, JOBS, CRON_JOBS, CONFIGMAPS)}
Objects = set[tuple[str, str]]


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
    is_kept = annotations(obj).get("helm.sh/resource-policy") == "keep"
    has_owner = "ownerReferences" in obj["metadata"]
    return label(obj, labels.RELEASE) == release and not (is_kept or has_owner)


def _orphans(kube: Kube, release: str, revision: int) -> Objects:
    of_failed: Objects = set()
    for earlier in range(revision - 1, 0, -1):
        if not (record := record_of(kube, release, earlier)):
            break
        if label(record, "status") != "failed":
            # Helm itself sees to what this one has.
            of_failed -= _objects(record) if of_failed else set()
            break
        of_failed |= _objects(record)
    coming = record_of(kube, release, revision) if of_failed else None
    return of_failed - _objects(coming) if coming else set()


def _objects(record: Json) -> Objects:
    objects = objects_in(record)
    return {(each["kind"], each["metadata"]["name"]) for each in objects if each["kind"] in _KINDS}
