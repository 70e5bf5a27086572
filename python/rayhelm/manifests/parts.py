"""Pieces that several kinds of object are made of."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner


def picked(source: Json, keys: Iterable[str]) -> Json:
    return {key: source[key] for key in keys if key in source}


def service_of(owner: Owner, name: str, spec: Json, annotations: Json | None = None) -> Json:
    metadata = {"name": name, **owner.metadata()}
    if annotations:
        metadata["annotations"] = dict(annotations)
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def from_field(name: str, path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


@cache
def program_text(file: str) -> str:
    return files("rayhelm.in_pod").joinpath(file).read_text("utf-8")
