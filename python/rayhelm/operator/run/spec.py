"""Reads a RayRun's spec by the rules of an entry of `jobs`."""

import json
from functools import lru_cache

from pydantic import ValidationError

from rayhelm.api.jobs import Job
from rayhelm.api.keys import Keys
from rayhelm.api.merge import Json, without_nulls
from rayhelm.api.run import RunSpec
from rayhelm.validation.findings import path_text
from rayhelm.validation.rules import entrypoint, runtime_env
from rayhelm.validation.source import read_documents


def read_run_spec(raw: Json) -> tuple[RunSpec, str]:
    """Returns the spec with `runtimeEnv` as a map, and what is wrong with it."""
    return _read(json.dumps(raw))


# Each change of a run's status brings its spec again.
@lru_cache(maxsize=64)
def _read(text: str) -> tuple[RunSpec, str]:
    raw = json.loads(text)
    try:
        spec = RunSpec.model_validate(raw)
    except ValidationError as error:
        faults = [f"{_place(each['loc'][:2])}: {each['msg']}." for each in error.errors()]
    else:
        if not (faults := _faults(spec)):
            return spec.model_copy(update={"runtime_env": _as_map(spec.runtime_env)}), ""
    return RunSpec.model_construct(entrypoint="", cluster=raw.get("cluster", "")), " ".join(faults)


def _faults(spec: RunSpec) -> list[str]:
    job = Job.model_construct(entrypoint=spec.entrypoint, runtime_env=spec.runtime_env)
    findings = (
        *runtime_env.check(("spec", "runtimeEnv"), job),
        *entrypoint.check(("spec", "entrypointResources"), spec.entrypoint_resources, None),
    )
    return [f"{each.path}: {each.message} {each.fix}" for each in findings if each.is_error]


def _as_map(given: Json | str | None) -> Json | None:
    if not isinstance(given, str):
        return given
    documents = read_documents(given.encode(), "runtimeEnv")
    return dict(without_nulls(documents[0].data)) if documents else None


def _place(keys: Keys) -> str:
    return path_text(("spec", *keys))
