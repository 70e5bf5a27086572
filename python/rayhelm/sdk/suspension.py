"""Changes `spec.suspend` so that no field manager holds it, and no later apply can conflict."""

from rayhelm.clients.kube import RAYCLUSTERS, RAYSERVICES, Json
from rayhelm.clients.kube.errors import Action
from rayhelm.errors import InvalidInput, RayhelmError
from rayhelm.jobs.output import Output
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.target import Target

_MANAGER = "rayhelm-suspend"
_ATTEMPTS = 5


def find(target: Target, name: str) -> Json:
    cluster = target.cluster(name)
    if service := service_of(cluster):
        raise InvalidInput(f"Cluster {name} is part of the RayService {service}. Give that name.")
    return cluster


def is_suspended(cluster: Json) -> bool:
    return bool(cluster.get("spec", {}).get("suspend"))


def set_suspended(target: Target, cluster: Json, suspended: bool, output: Output) -> None:
    if suspended != is_suspended(cluster):
        setters = [x["manager"] for x in _managers(cluster) if _holds_suspend(x)]
        # The uid keeps a namesake out of it. A key that is removed belongs to nobody.
        uid = cluster["metadata"]["uid"]
        change = {"metadata": {"uid": uid}, "spec": {"suspend": suspended or None}}
        cluster = _patch(target, cluster, "merge", change) or cluster
        if others := ", ".join(sorted(set(setters) - {_MANAGER})):
            output.warn(
                f"`suspend` was set by {others}, whose next upgrade or sync may undo this. "
                "Take the key out of the values to prevent that."
            )
    _disown(target, cluster)


def _disown(target: Target, cluster: Json) -> None:
    """Any write makes its sender the field's manager, so giving that up takes a second one."""
    name = cluster["metadata"]["name"]
    for _ in range(_ATTEMPTS):
        managers = [each["manager"] for each in _managers(cluster)]
        if _MANAGER not in managers:
            return
        entry = f"/metadata/managedFields/{managers.index(_MANAGER)}"
        # Each write of the status may reorder the entries.
        test = {"op": "test", "path": f"{entry}/manager", "value": _MANAGER}
        if _patch(target, cluster, "json", [test, {"op": "remove", "path": entry}], tolerate=422):
            return
        cluster = target.cluster(name)
    raise RayhelmError(
        f"Cluster {name} is suspended, but kept changing, so the next upgrade may conflict with "
        "that. Run this command again."
    )


def _patch(
    target: Target, cluster: Json, form: str, body: object, tolerate: int = 0
) -> Json | None:
    kind = RAYSERVICES if cluster["kind"] == RAYSERVICES.name else RAYCLUSTERS
    action, transport = Action("patch", kind.resource, target.namespace), target.kube.transport
    response = transport.send(
        action,
        kind.path(target.namespace, cluster["metadata"]["name"]),
        query={"fieldManager": _MANAGER},
        body=body,
        content_type=f"application/{form}-patch+json",
        tolerate=[tolerate],
    )
    return None if response.status == tolerate else transport.decode(action, response.data)


def _managers(cluster: Json) -> list[Json]:
    return list(cluster["metadata"].get("managedFields", []))


def _holds_suspend(manager: Json) -> bool:
    return "f:suspend" in manager.get("fieldsV1", {}).get("f:spec", {})
