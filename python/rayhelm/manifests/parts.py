"""Pieces that several kinds of object are made of."""

import base64
import json
import zlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner

_LOADER = """import binascii, json, sys, zlib
for name, text in json.loads(zlib.decompress(binascii.a2b_base64("{}"))).items():
    sys.modules[name] = module = type(sys)(name)
    exec(compile(text, name, "exec"), vars(module))
"""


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


@cache
def packed_program(*files: str) -> str:
    """Code that loads these modules and leaves the last in `module`.

    Each may import only those before it.
    """
    modules = {f"rayhelm.in_pod.{x.replace('/', '.')}": program_text(f"{x}.py") for x in files}
    return _LOADER.format(base64.b64encode(zlib.compress(json.dumps(modules).encode(), 9)).decode())
