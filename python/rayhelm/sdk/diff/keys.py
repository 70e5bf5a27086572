"""The keys in which two specs, or two jobs, differ. A list is one key."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from rayhelm.api.keys import Keys
from rayhelm.api.merge import Json
from rayhelm.api.serve import RayServiceSpec
from rayhelm.sdk.diff.report import KeyChange, Scalar
from rayhelm.validation.findings import path_text
from rayhelm.validation.serve_reader import read_serve_config
from rayhelm.validation.source import SourceError

# Sections whose own scalars are settings. Anywhere else a value may be a password.
_SECTIONS = ((), ("podDefaults",), ("upgrade",), ("history",), ("serve",))
_FREE_TEXT = ("entrypoint", "runtimeEnv", "config", "packages", "env")


def spec_changes(old: Json, new: Json) -> list[KeyChange]:
    return [] if old == new else changes(_as_values(old), _as_values(new))


def changes(old: Json, new: Json) -> list[KeyChange]:
    return list(_changes(old, new, ()))


def _as_values(spec: Json) -> Json:
    """Without unknown keys, which the chart drops, and with one way to write each value."""
    with suppress(ValidationError, SourceError):  # What runs may be invalid.
        model = RayServiceSpec.model_validate(spec)
        spec = model.model_dump(by_alias=True, exclude_unset=True)
        if model.serve:
            spec["serve"]["config"] = read_serve_config(model.serve).data
    types = {str(each.get("name")): each for each in spec.get("podTypes", [])}
    return spec | {"podTypes": types}


def _changes(old: Any, new: Any, keys: Keys) -> Iterator[KeyChange]:
    if old == new:
        return
    is_whole_type = keys[:-1] == ("podTypes",) and None in (old, new)
    are_maps = isinstance(old, dict | None) and isinstance(new, dict | None)
    # Even an empty map that comes or goes can change a pod's hash, or a job's name.
    if are_maps and (old or new) and not is_whole_type:
        old, new = old or {}, new or {}
        for key in sorted(old.keys() | new.keys()):
            yield from _changes(old.get(key), new.get(key), (*keys, key))
    else:
        yield KeyChange(
            path=path_text(keys),
            change="Added" if old is None else "Removed" if new is None else "Changed",
            old=_shown(old, keys),
            new=_shown(new, keys),
        )


def _shown(value: Any, keys: Keys) -> Scalar | None:
    *section, key = keys
    is_setting = tuple(section) in _SECTIONS or section[:-1] == ["podTypes"]
    if not is_setting or key in _FREE_TEXT or not isinstance(value, Scalar):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value
