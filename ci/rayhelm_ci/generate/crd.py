"""The CustomResourceDefinition of `RayCluster`."""

from rayhelm.spec import labels
from rayhelm.spec.model import ClusterSpec
from rayhelm.spec.status import ClusterStatus
from rayhelm_ci.generate.shapes import Json, Shape, shape_of

_OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_READY = '.status.conditions[?(@.type=="Ready")]'
# Name, type, path, and whether only `-o wide` shows it.
_COLUMNS = [
    ("Status", "string", ".status.phase", False),
    ("Workers", "integer", ".status.workers.ready", False),
    ("Starting", "integer", ".status.workers.starting", False),
    ("Max", "integer", ".status.workers.maxWorkers", False),
    ("Restarts", "integer", ".status.autoscalerRetries", False),
    ("Age", "date", ".metadata.creationTimestamp", False),
    ("Ray", "string", ".status.rayVersion", True),
    ("Cost", "number", ".status.cost", True),
    ("Message", "string", f"{_READY}.message", True),
]


def crd() -> Json:
    status = _schema(shape_of(ClusterStatus), typed_by_users=False)
    # Helm 4 and Flux would take a resource with no status for ready.
    status["default"] = {"observedGeneration": -1}
    schema = {
        "description": "An autoscaling Ray cluster.",
        "type": "object",
        "properties": {
            "spec": _schema(shape_of(ClusterSpec), typed_by_users=True)
            | {"description": "The cluster's pod types, limits and settings."},
            "status": status | {"description": "What the operator last saw."},
        },
    }
    columns = [
        {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})
        for name, kind, path, wide in _COLUMNS
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"rayclusters.{labels.GROUP}"},
        "spec": {
            "group": labels.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": labels.KIND,
                "listKind": f"{labels.KIND}List",
                "plural": "rayclusters",
                "singular": "raycluster",
            },
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _schema(shape: Shape, *, typed_by_users: bool) -> Json:
    """A status gets no enum and no required key, so that a newer operator's is never refused."""
    schema: Json = {"description": shape.description} if shape.description else {}
    if typed_by_users and shape.types - {"string"} == {"integer"}:
        return schema | {"x-kubernetes-int-or-string": True}
    # A structural schema has no way to say "0.5 or 500m", or "a map or a list".
    if len(shape.types) > 1 or (typed_by_users and shape.types == {"number"}):
        return schema | _OPEN
    [schema["type"]] = shape.types
    if shape.model == "PodConfig":
        return schema | _OPEN
    if shape.is_open:
        schema |= _OPEN
    if typed_by_users and shape.choices:
        schema["enum"] = list(shape.choices)
    if typed_by_users and shape.required:
        schema["required"] = list(shape.required)
    if shape.keys:
        schema["properties"] = {
            key: _schema(each, typed_by_users=typed_by_users) for key, each in shape.keys.items()
        }
    if shape.entries:
        schema["additionalProperties"] = _schema(shape.entries, typed_by_users=typed_by_users)
    if shape.items:
        schema["items"] = _schema(shape.items, typed_by_users=typed_by_users)
    return schema
