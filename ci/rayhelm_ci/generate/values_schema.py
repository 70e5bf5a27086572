"""`values.schema.json`: it documents every key for editors, and holds what the templates rely on.

Helm stops at the schema, before the preflight hook can report every finding with its fix. So the
schema tells maps, lists, booleans and other scalars apart, and leaves the rest to the hook.
"""

from rayhelm.api.release import Values
from rayhelm_ci.generate.shapes import Json, Shape, shape_of

_NESTED = {"object", "array"}


def values_schema() -> Json:
    models: Json = {}
    root = _form(shape_of(Values), models)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "rayhelm values",
        **root,
        "definitions": dict(sorted(models.items())),
    }


def _schema(shape: Shape, models: Json) -> Json:
    schema = _form(shape, models)
    if shape.types == {"object"} and shape.model:
        models[shape.model] = schema
        # Draft 7 ignores whatever stands beside a $ref, but editors show it.
        schema = {"$ref": f"#/definitions/{shape.model}"}
    notes = {"description": shape.description, "examples": list(shape.choices)}
    if shape.default not in (None, [], {}):
        schema["default"] = shape.default
    return schema | {key: note for key, note in notes.items() if note}


def _form(shape: Shape, models: Json) -> Json:
    types = set(shape.types)
    if types - _NESTED - {"boolean"}:
        types = (types & _NESTED) | {"string", "number", "boolean"}
    form: Json = {"type": [*sorted(types), "null"]}
    if shape.keys:
        form["properties"] = {key: _schema(each, models) for key, each in shape.keys.items()}
    if shape.entries:
        form["additionalProperties"] = _schema(shape.entries, models)
    if shape.items:
        form["items"] = _schema(shape.items, models)
    return form
