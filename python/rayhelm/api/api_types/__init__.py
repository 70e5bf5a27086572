"""Gives Kubernetes' fields the types that its API wants. ci/generate writes the table."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from rayhelm.api.keys import Keys
from rayhelm.api.quantity import scalar_text

# What a form is in Python. Any other is a map.
_KINDS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "boolean": (bool,),
    "port": (int, str),
    "quantity": (int, float, str),
}


@cache
def _table() -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = json.loads(
        files(__name__).joinpath("table.json").read_bytes()
    )
    return table


def fields_of(form: str) -> dict[str, str]:
    return _table().get(form, {})


def typed(value: Any, form: str) -> Any:
    """Convert scalars that the API would refuse. What it takes stays, and so do pods' hashes."""
    if isinstance(value, dict):
        return {key: typed(item, _form_of(key, form) or "any") for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item, form[2:]) for item in value] if form.startswith("[]") else value
    if form == "string" and isinstance(value, int | float):
        return scalar_text(value)
    if form in ("integer", "port") and re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.0)?", str(value)):
        return int(str(value).removesuffix(".0"))
    if form == "boolean" and value in ("true", "false"):
        return value == "true"
    return value


def misfits(value: Any, form: str, keys: Keys = ()) -> Iterator[tuple[Keys, str, bool]]:
    """Yield what `typed` cannot mend: a place, a form, and whether it is a key the form lacks."""
    if value is None or form == "any":
        return
    kinds = (list,) if form.startswith("[]") else _KINDS.get(form, (dict,))
    if type(value if isinstance(value, dict | list) else typed(value, form)) not in kinds:
        yield keys, form, False
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from misfits(item, form[2:], (*keys, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if inner := _form_of(key, form):
                yield from misfits(item, inner, (*keys, key))
            elif item is not None:
                yield (*keys, key), form, True


def _form_of(key: str, form: str) -> str | None:
    return form[2:] if form.startswith("{}") else fields_of(form).get(key)
