"""A model as a plain tree of keys, from which each schema and the reference page are written."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

Json = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    types: frozenset[str]
    """The JSON types that it may have, null aside."""
    model: str = ""
    description: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    keys: dict[str, "Shape"] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    is_open: bool = False
    """It keeps keys beyond `keys`."""
    entries: "Shape | None" = None
    """The values of a map."""
    items: "Shape | None" = None


def shape_of(model: type[BaseModel]) -> Shape:
    schema = model.model_json_schema()
    return _shape(schema, schema.get("$defs", {}))


def _shape(node: Json, models: Json) -> Shape:
    forms = [
        models[form["$ref"].rpartition("/")[2]] if "$ref" in form else form
        for form in node.get("anyOf", [node])
    ]
    types = {name for form in forms for name in _as_list(form["type"])} - {"null"}
    merged = {key: value for form in forms for key, value in form.items()}
    keys = merged.get("properties", {})
    extra = merged.get("additionalProperties")
    return Shape(
        types=frozenset(types),
        model=merged["title"] if keys else "",
        description=" ".join(node.get("description", "").split()),
        default=node.get("default"),
        choices=tuple(merged.get("enum", ())),
        keys={key: _shape(value, models) for key, value in keys.items()},
        required=tuple(merged.get("required", ())),
        is_open=extra is True,
        entries=_shape(extra, models) if isinstance(extra, dict) else None,
        items=_shape(merged["items"], models) if "items" in merged else None,
    )


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
