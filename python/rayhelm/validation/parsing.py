"""Fits users' data to a model, and turns all that does not fit into findings."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json
from rayhelm.validation.findings import Finding, error, quoted
from rayhelm.validation.unknown_keys import unknown_keys

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "bool": "true or false",
    "dict": "a map",
    "model": "a map",
    "list": "a list",
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
}
_SHAPE_FIXES = {
    "a map": "Write `key: value` lines under it.",
    "a list": "Write each entry on a line that starts with `- `.",
    "text": "Put it in quotes.",
    "true or false": "Write true or false, without quotes.",
}


@dataclass(frozen=True)
class Parsed(Generic[M]):
    model: M
    """Built from what fits, so that the rules can still judge the rest."""
    data: Json
    """The input, with a null in place of each value that does not fit."""
    findings: list[Finding]
    dropped: set[Keys]


def parse(model: type[M], raw: Json) -> Parsed[M]:
    """Every field of `model` must have a default."""
    data = copy.deepcopy(raw)
    findings = list(unknown_keys(model, data))
    dropped: set[Keys] = set()
    while True:
        try:
            return Parsed(model.model_validate(data), data, findings, dropped)
        except ValidationError as failure:
            places = _by_place(data, failure.errors(include_url=False))
            findings += [
                _finding(keys, faults, value_at(data, keys))
                for keys, faults in places.items()
                if keys not in dropped
            ]
            for keys in places:
                # Without a key that it needs, the map around it has to go.
                lost = keys[:-1] if value_at(data, keys) is None else keys
                if not lost:
                    return Parsed(model.model_validate({}), {}, findings, dropped)
                dropped.add(lost)
                if (parent := value_at(data, lost[:-1])) is not None:
                    parent[lost[-1]] = None


def _by_place(data: Json, faults: list[ErrorDetails]) -> dict[Keys, list[ErrorDetails]]:
    places: dict[Keys, list[ErrorDetails]] = {}
    for fault in faults:
        places.setdefault(_place(data, fault), []).append(fault)
    # Each arm of a union complains. The one that got furthest is the one that the user meant.
    around = {keys[:depth] for keys in places for depth in range(len(keys))}
    return {keys: found for keys, found in places.items() if keys not in around}


def _place(data: Any, fault: ErrorDetails) -> Keys:
    """Pydantic's location names the arms of unions, and does not count a list's nulls."""
    keys: Keys = ()
    missing = fault["type"] == "missing"
    for part in fault["loc"][:-1] if missing else fault["loc"]:
        here = value_at(data, keys)
        if isinstance(here, list) and isinstance(part, int):
            keys = [place for place, _ in entries(data, keys)][part]
        elif isinstance(here, dict) and here.get(part) is not None:
            keys = (*keys, part)
    return (*keys, fault["loc"][-1]) if missing else keys


def _finding(keys: Keys, faults: Sequence[ErrorDetails], value: Any) -> Finding:
    fault = next((each for each in faults if not _expected(each)), None)
    if fault is None:
        expected = list(dict.fromkeys(_expected(each) for each in faults))
        message = f"This must be {' or '.join(expected)}, not {quoted(value)}."
        return error("wrong-type", keys, message, _SHAPE_FIXES.get(expected[0], "Correct it."))
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        return error("missing-key", keys, f"{keys[-1]} is required here.", "Add it.")
    if cause.endswith("is negative") or fault.get("ctx", {}).get("ge") == 0:
        return error("negative-number", keys, f"{quoted(value)} is negative.", "Use 0 or more.")
    if cause.endswith("Kubernetes quantity"):
        message = f"{quoted(value)} is not a Kubernetes quantity."
        return error("bad-quantity", keys, message, _quantity_fix(str(value)))
    cause = cause.replace("Input should", "it should")
    return error("bad-value", keys, f"{quoted(value)} is not allowed: {cause}.", "Correct it.")


def _expected(fault: ErrorDetails) -> str:
    kind, _, problem = fault["type"].partition("_")
    wrong_type = problem in ("type", "parsing", "from_float", "number", "attributes_type")
    return _EXPECTED.get(kind, "") if wrong_type else ""


def _quantity_fix(text: str) -> str:
    compact = text.replace(" ", "")
    number = compact.rstrip("KMGTIBkmgtib")
    unit = compact[len(number) :][:1].upper()
    if number.replace(".", "", 1).isdecimal() and unit and unit in "KMGT":
        return f"Write {number}{unit}i, or {number}{unit.replace('K', 'k')} for powers of ten."
    return "Write a number with an optional unit, such as 2, 500m, 512Mi or 8Gi."
