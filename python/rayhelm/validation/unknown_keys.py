"""Finds the keys that a model would silently ignore, and tells slips from other people's keys."""

from collections.abc import Iterable, Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from rayhelm.api.api_types import fields_of
from rayhelm.api.fields import types_by_key
from rayhelm.api.jobs import Job
from rayhelm.api.keys import Keys
from rayhelm.api.model import ClusterSpec, PodSettings
from rayhelm.api.podconfig import PodConfig, Resources
from rayhelm.api.release import ClusterValues
from rayhelm.api.serve import Serve
from rayhelm.validation.findings import Finding, error, quoted, warning

# Helm's own, in the values of a chart that has a parent or a subchart.
_HELM_KEYS = {"tags", "exports"}
# Open models of which Kubernetes defines only these keys more.
_OTHER_KEYS: dict[type[BaseModel], set[str]] = {
    PodConfig: {"apiVersion", "kind", "status"},
    Resources: {"claims"},
}
_PACKAGE_KEYS = {"pip", "pipPackages", "packages", "requirements", "conda", "runtimeEnv"}
# What a RayJob or a Kubernetes Job calls them.
_JOB_KEYS_ELSEWHERE = {
    "backoffLimit": "retries",
    "activeDeadlineSeconds": "timeoutMinutes",
    "runtimeEnvYAML": "runtimeEnv",
    "entrypointNumCpus": "entrypointResources.CPU",
    "entrypointNumGpus": "entrypointResources.GPU",
    "clusterSelector": "cluster",
    "command": "entrypoint",
    "env": "runtimeEnv.env_vars",
    "image": "the cluster's image",
}
_SERVE_KEYS_ELSEWHERE = {
    "serveConfigV2": "config",
    "maxSurgePercent": "surgePercent",
    "rayClusterDeletionDelaySeconds": "drainSeconds",
    **{key: f"config.{key}" for key in ("applications", "http_options", "proxy_location")},
}


def unknown_keys(annotation: Any, data: Any, keys: Keys = ()) -> Iterator[Finding]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        for arm in arguments[:1] if origin is Annotated else arguments:
            yield from unknown_keys(arm, data, keys)
    elif origin is list and isinstance(data, list):
        for index, item in enumerate(data):
            yield from unknown_keys(arguments[0], item, (*keys, index))
    elif origin is dict and isinstance(data, dict):
        for key, item in data.items():
            yield from unknown_keys(arguments[1], item, (*keys, key))
    elif (
        isinstance(data, dict)
        and isinstance(annotation, type)
        and issubclass(annotation, BaseModel)
    ):
        yield from _in_model(annotation, data, keys)


def _in_model(model: type[BaseModel], data: dict[str, Any], keys: Keys) -> Iterator[Finding]:
    known = types_by_key(model)
    for key, value in data.items():
        place = (*keys, key)
        if key in known:
            yield from unknown_keys(known[key], value, place)
        elif value is None or (not keys and key in _HELM_KEYS):
            continue
        elif meant := _meant(key, value, known):
            message = f"{quoted(key)} is not a known key, so it would be ignored."
            yield error("misspelled-key", place, message, f"Write {meant}.")
        elif not _passes_through(key, model):
            message = f"{quoted(key)} is not a known key here, so it has no effect."
            yield warning("unknown-key", place, message, _where_it_belongs(key, model))


def _meant(key: str, value: Any, known: dict[str, Any]) -> str | None:
    has_config = isinstance(value, dict) and "config" in value
    if key == "serving" and has_config and "serve" in known:
        return "serve"
    meant = near_miss(key, known)
    # A fork's own `server` was only a warning before there was a `serve`.
    return None if meant == "serve" and not has_config else meant


def _passes_through(key: str, model: type[BaseModel]) -> bool:
    if model in _OTHER_KEYS:
        return key in _OTHER_KEYS[model]
    return model.model_config.get("extra") == "allow"


def _where_it_belongs(key: str, model: type[BaseModel]) -> str:
    if model in _OTHER_KEYS:
        return f"Move it under {' or '.join(types_by_key(model))}."
    in_pod_type = issubclass(model, PodSettings)
    if key in _PACKAGE_KEYS and (in_pod_type or "headPodType" in types_by_key(model)):
        return (
            "Put packages in the image, in a pod type's `setupCommands: [pip install NAME]`, or "
            "in a job's runtimeEnv.pip."
        )
    if in_pod_type and key in ("podLabels", "podAnnotations"):
        return f"Write {key.removeprefix('pod').lower()}."
    if in_pod_type and key in types_by_key(ClusterSpec):
        return "It is a cluster's key: move it out of the pod type."
    if in_pod_type and key in fields_of("PodSpec"):
        return "Move it under podConfig.spec."
    if in_pod_type and key in fields_of("Container"):
        return "Move it under podConfig.spec.containers[0]."
    if "headPodType" in types_by_key(model) and key in types_by_key(PodSettings):
        return "Move it under a pod type, or under podDefaults for all of them."
    if model is Job and key in _JOB_KEYS_ELSEWHERE:
        return f"Use {_JOB_KEYS_ELSEWHERE[key]}."
    if model is Serve and key in _SERVE_KEYS_ELSEWHERE:
        return f"Use {_SERVE_KEYS_ELSEWHERE[key]}."
    if "serve" in types_by_key(model) and key == "serving":
        return "Remove it: the operator sets it on a RayService's clusters. See `serve`."
    if model is ClusterValues and key == "jobs":
        return "Move it to the top level, and name the cluster in each job."
    return "Remove it, unless something else reads it."


def near_miss(key: str, known: Iterable[str]) -> str | None:
    written = _letters(key)
    for edits in range(3):
        for candidate in known:
            meant = _letters(candidate)
            # One letter turns a short word into another word: TPU is no slip for CPU.
            allowed = 2 if len(meant) >= 12 else 1 if len(meant) >= 5 else 0
            if written == f"{meant}s" or (edits <= allowed and _within(written, meant, edits)):
                return candidate
    return None


def _letters(key: str) -> str:
    return "".join(char for char in key.lower() if char not in "_- ")


def _within(one: str, other: str, edits: int) -> bool:
    """Tell whether so many added, dropped, changed or swapped letters make the two equal."""
    if edits == 0 or abs(len(one) - len(other)) > edits:
        return one == other
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, edits - 1) for rest in rests)
