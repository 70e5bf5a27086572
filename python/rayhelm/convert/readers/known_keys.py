"""Moves the keys that rayhelm shares with the 1.x chart, its forks and the 1.x RayCluster."""

from pydantic import BaseModel

from rayhelm.api.fields import types_by_key
from rayhelm.api.model import PodSettings
from rayhelm.convert.draft import pod_spec, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.validation.unknown_keys import unknown_keys

_FORKED = "Not a key of the 1.x chart. Carried to `podConfig`, as Kubernetes means it."
_POD_KEYS = ("affinity", "serviceAccountName", "priorityClassName", "runtimeClassName")
_CONTAINER_KEYS = ("imagePullPolicy",)


def move_known(model: type[BaseModel], source: Fields) -> Fields:
    """Return the keys that the model has. The others are dropped, each with a hint."""
    _read_image(source)
    known = source.blank()
    source.move_all(types_by_key(model), known)
    for finding in unknown_keys(model, dict(source)):
        source.drop(str(finding.keys[0]), f"Not carried: no such key. {finding.fix}")
    source.note_rest()
    return known


def read_pod_type(source: Fields) -> Fields:
    for early, key in (("numCPU", "CPU"), ("numGPU", "GPU")):
        if key not in source:
            source.move(early, source, key)
        source.drop(early, f"Left out: {key} wins over it.")
    for key in (*_POD_KEYS, *_CONTAINER_KEYS):
        if source.get(key) and key not in {**pod_spec(source), **ray_container(pod_spec(source))}:
            source.note(key, _FORKED)
            target = source.made("podConfig", "spec")
            if key in _CONTAINER_KEYS:
                target["containers"] = target.sections("containers") or [source.blank()]
                target = ray_container(target)
            source.move(key, target)
    return move_known(PodSettings, source)


def _read_image(source: Fields) -> None:
    """Forks split the image into its parts, and name a single pull Secret."""
    if isinstance(source.get("image"), Fields) and "repository" in source["image"]:
        parts = source.section("image")
        parts.move("pullPolicy", source, "imagePullPolicy")
        source["image"] = image_of(parts, "")
        parts.note_rest()
    for key in ("imagePullSecrets", "imagePullSecret"):
        if source.get(key) and isinstance(source[key], str):
            listed = source.pop(key)
            others = source.get("imagePullSecrets") or []
            secrets = [*others, listed] if isinstance(others, list) else [others, listed]
            source.put("imagePullSecrets", secrets, source.place_of(key))


def image_of(parts: Fields, default_tag: str) -> str:
    repository = parts.take_text("repository") or "rayproject/ray"
    has_tag = ":" in repository.rpartition("/")[2]
    tag = parts.take_text("tag") or ("" if has_tag else default_tag)
    return f"{repository}:{tag}" if tag else repository
