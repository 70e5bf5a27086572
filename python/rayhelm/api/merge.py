"""Lays one piece of a pod over another, much as a strategic merge patch does."""

from typing import Any, TypeGuard

Json = dict[str, Any]

# Lists whose entries merge by a key. Any other list is replaced.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
}
# Their entries are one-ofs: merging `value` into `valueFrom` would give an invalid object.
_REPLACED_WHOLE = {"env", "volumes", "volumeMounts"}


def without_nulls(value: Any) -> Any:
    """Return a deep copy in which every null is absent."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value


def overlay(base: Json, top: Json) -> Json:
    """Return `top` merged over `base`. Neither is changed, but the result shares their parts."""
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        if isinstance(value, dict) and isinstance(below, dict):
            merged[key] = overlay(below, value)
        elif _is_keyed(value, key) and _is_keyed(below, key):
            merged[key] = _overlay_list(key, below, value)
        else:
            merged[key] = value
    return merged


def _is_keyed(entries: Any, field: str) -> TypeGuard[list[Json]]:
    if field not in _MERGE_KEYS or not isinstance(entries, list):
        return False
    key = _MERGE_KEYS[field]
    return all(isinstance(each, dict) and isinstance(each.get(key, ""), str) for each in entries)


def _overlay_list(field: str, base: list[Json], top: list[Json]) -> list[Json]:
    key = _MERGE_KEYS[field]
    merged = list(base)
    places = {entry[key]: place for place, entry in enumerate(base) if key in entry}
    for entry in top:
        place = places.get(entry.get(key))
        if place is None:
            merged.append(entry)
        else:
            merged[place] = entry if field in _REPLACED_WHOLE else overlay(merged[place], entry)
    return merged


def overlay_pod(base: Json, top: Json) -> Json:
    """Merge two Pods. The first container of each is Ray's, whatever its name."""
    top_containers = top.get("spec", {}).get("containers")
    if not top_containers:
        return overlay(base, top)
    ray, *sidecars = base["spec"]["containers"]
    merged = overlay(base, top)
    others = _overlay_list("containers", sidecars, top_containers[1:])
    merged["spec"]["containers"] = [overlay(ray, top_containers[0]), *others]
    return merged
