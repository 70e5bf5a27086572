"""The CustomResourceDefinitions of `RayCluster`, `RayService` and `RayRun`."""

from dataclasses import replace

from rayhelm.api import labels
from rayhelm.api.model import ClusterSpec
from rayhelm.api.run import RunSpec, RunStatus
from rayhelm.api.serve import RayServiceSpec
from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus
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
_SERVICE_COLUMNS = [
    ("Status", "string", ".status.phase", False),
    ("Proxies", "integer", ".status.serve.proxies", False),
    ("Cluster", "string", ".status.serve.activeCluster", False),
    ("Rollout", "string", '.status.conditions[?(@.type=="UpToDate")].reason', False),
    ("Age", "date", ".metadata.creationTimestamp", False),
    *(column for column in _COLUMNS if column[-1]),
]
_RUN_COLUMNS = [
    ("Cluster", "string", ".spec.cluster", False),
    ("State", "string", ".status.state", False),
    ("Reason", "string", ".status.reason", False),
    ("Place", "integer", ".status.place", False),
    ("Exit", "integer", ".status.exitCode", False),
    ("Tries", "integer", ".status.tries", False),
    ("Age", "date", ".metadata.creationTimestamp", False),
    ("Cost", "number", ".status.cost", True),
    ("Command", "string", ".spec.entrypoint", True),
    ("Message", "string", ".status.message", True),
]
_OF_A_CLUSTER = "The cluster's pod types, limits and settings."


def crd() -> Json:
    what = "An autoscaling Ray cluster."
    spec = replace(shape_of(ClusterSpec), description=_OF_A_CLUSTER)
    return _definition(labels.KIND, what, spec, shape_of(ClusterStatus), _COLUMNS)


def service_crd() -> Json:
    spec = shape_of(RayServiceSpec)
    keys = {key: shape for key, shape in spec.keys.items() if key != "serving"}
    spec = replace(spec, keys=keys, required=("serve",), description=_OF_A_CLUSTER)
    what = "Ray Serve applications, on Ray clusters that are replaced without losing a request."
    return _definition(labels.SERVICE_KIND, what, spec, shape_of(ServiceStatus), _SERVICE_COLUMNS)


def run_crd() -> Json:
    what = "One run of one entrypoint on a Ray cluster: its place in the queue, and its record."
    spec = replace(shape_of(RunSpec), description="What to run, and where.")
    definition = _definition(labels.RUN_KIND, what, spec, shape_of(RunStatus), _RUN_COLUMNS)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["required"] = ["spec"]
    # Its attempts are on that cluster, where nobody would look for them any more.
    fixed = {"rule": "self == oldSelf", "message": "A run cannot move. Create another."}
    schema["properties"]["spec"]["properties"]["cluster"]["x-kubernetes-validations"] = [fixed]
    return definition


def _definition(
    kind: str, what: str, spec: Shape, reported: Shape, printed: list[tuple[str, str, str, bool]]
) -> Json:
    plural = f"{kind.lower()}s"
    status = _schema(reported, typed_by_users=False)
    # Helm 4 and Flux would take a resource with no status for ready.
    status["default"] = {"observedGeneration": -1}
    schema = {
        "description": what,
        "type": "object",
        "properties": {
            "spec": _schema(spec, typed_by_users=True),
            "status": status | {"description": "What the operator last saw."},
        },
    }
    columns = [
        {"name": name, "type": form, "jsonPath": path} | ({"priority": 1} if wide else {})
        for name, form, path, wide in printed
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{labels.GROUP}"},
        "spec": {
            "group": labels.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": f"{kind}List",
                "plural": plural,
                "singular": kind.lower(),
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
