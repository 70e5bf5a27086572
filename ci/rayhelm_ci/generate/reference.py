"""docs/values.md."""

import json
from collections.abc import Iterator

from pydantic import BaseModel

from rayhelm.api.changes import changes_of
from rayhelm.api.fields import types_by_key
from rayhelm.api.jobs import Job
from rayhelm.api.model import ClusterSettings, PodSettings
from rayhelm.api.release import ClusterValues, Values
from rayhelm_ci.generate.shapes import Shape, shape_of

# Kubernetes documents these, but for the last two, which have a table of their own.
_NOT_EXPANDED = {
    "PodConfig",
    "Resources",
    "EnvVar",
    "Named",
    "VolumeMount",
    "PodSettings",
    "ClusterValues",
}
_TYPE_NAMES = {
    ("number", "string"): "quantity",
    ("boolean", "number", "string"): "string",
    ("array",): "list",
    ("object",): "map",
    ("array", "object"): "map or list",
    ("object", "string"): "map or string",
}
_PAGE = """\
<!-- Written by ci/generate from python/rayhelm/api/. -->
# Values

Every key of a values file. [values-examples/](../values-examples) has whole files, and
`rayhelm validate FILE` checks yours.

- A `null` is the same as leaving the key out. A number may be quoted; a boolean may not.
- An unknown key does not reach the `RayCluster`. The preflight hook warns of it, or refuses it if
  it is a near miss of a known one.
- Text reaches the pods as written: the chart expands no `{{{{ }}}}` in it.
- **Change** says what a new value does to a running cluster. *patch* alters pods or the Service
  in place. *new pod* replaces the pods that the key reaches, once they are idle. With *new head*,
  the workers keep the old value until the head is replaced. The other keys replace no pod.

## Pod type

Under `podTypes.NAME`, or under `podDefaults` for all types.

{pod_type}

## Cluster

At the top level, or under `clusters.NAME`. A `RayCluster`'s `spec` has the same keys, but its
`podTypes` is a list whose entries have a `name`. With `serve` it is a `RayService`'s.

{cluster}

## Ways in to a cluster

At the top level, or under `clusters.NAME`. The chart makes these objects, so a `RayCluster` has
no such keys.

{access}

## Release

At the top level only.

{release}

## Job

Under `jobs.NAME`. [Jobs](jobs.md) has examples.

{job}
"""


def reference() -> str:
    cluster = shape_of(ClusterValues).keys
    in_spec = {*shape_of(ClusterSettings).keys, "podTypes", "serve"}
    return _PAGE.format(
        pod_type=_table(shape_of(PodSettings).keys, PodSettings),
        cluster=_table({key: cluster[key] for key in cluster if key in in_spec}, ClusterSettings),
        access=_table({key: cluster[key] for key in cluster if key not in in_spec}),
        release=_table({k: each for k, each in shape_of(Values).keys.items() if k not in cluster}),
        job=_table(shape_of(Job).keys),
    )


def _table(keys: dict[str, Shape], model: type[BaseModel] | None = None) -> str:
    """With the `model` that the keys are of, it also says what a change of each does."""
    head, rows = ["Key", "Type", "Default", "Meaning"], list(_rows(keys, ""))
    if model:
        effects = _effects(model)
        head, rows = [*head, "Change"], [[*row, effects.get(row[0].strip("`"), "")] for row in rows]
    return "\n".join(f"|{'|'.join(row)}|" for row in (head, ["---"] * len(head), *rows))


def _effects(model: type[BaseModel]) -> dict[str, str]:
    keys = dict(zip(model.model_fields, types_by_key(model), strict=True))
    return {keys[name]: change.effect.value for name, change in changes_of(model).items()}


def _rows(keys: dict[str, Shape], prefix: str) -> Iterator[list[str]]:
    for key, shape in keys.items():
        default = "" if shape.default in (None, [], {}) else f"`{_plain(shape.default)}`"
        yield [f"`{prefix}{key}`", _type_name(shape), default, shape.description]
        inner, mark = (shape.items, "[].") if shape.items else (shape, ".")
        if inner.model not in _NOT_EXPANDED:
            yield from _rows(inner.keys, f"{prefix}{key}{mark}")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _type_name(shape: Shape) -> str:
    if shape.choices:
        return ", ".join(f"`{choice}`" for choice in shape.choices)
    types = tuple(sorted(shape.types))
    return _TYPE_NAMES.get(types, " or ".join(types))
