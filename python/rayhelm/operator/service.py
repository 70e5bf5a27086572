"""Keeps the head Service as the spec asks, and leaves alone what others add to it."""

from rayhelm.errors import UserError
from rayhelm.kube import SERVICES, ApiError, Json
from rayhelm.operator.api import Api
from rayhelm.operator.decision.pod import owner_uid
from rayhelm.operator.journal import Journal
from rayhelm.spec import labels


class ServiceTakenError(UserError):
    pass


class ServiceKeeper:
    def __init__(self, api: Api, journal: Journal) -> None:
        self._api = api
        self._journal = journal
        self._settled: tuple[Json, str | None] | None = None

    async def keep(self, wanted: Json, watched: Json | None) -> None:
        if self._settled == (wanted, _version(watched)):
            return
        api, name = self._api, wanted["metadata"]["name"]
        live = watched
        if live is None or owner_uid(live) != owner_uid(wanted) or mended(live, wanted) != live:
            live = await api.call(api.kube.get, SERVICES, wanted["metadata"]["namespace"], name)
        if live is None:
            live = await api.call(api.kube.create, SERVICES, mended({}, wanted))
            if self._settled:
                self._journal.tell("ServiceRestored", f"Put the deleted Service {name} back.")
        elif owner_uid(live) != owner_uid(wanted):
            raise ServiceTakenError(
                f"The Service {name} exists and is not this cluster's. Rename the cluster, or "
                f"run `kubectl delete service {name}`."
            )
        elif (update := mended(live, wanted)) != live:
            try:
                live = await api.call(api.kube.replace, SERVICES, update)
            except ApiError as error:
                if error.status == 409:
                    return
                raise
            self._journal.tell("ServiceUpdated", f"Set the Service {name} as the spec asks.")
        # What admission made of our write stands, or we would fight it for ever.
        self._settled = wanted, _version(live)


def mended(live: Json, wanted: Json) -> Json:
    """Return `live` with our fields set. Addresses, node ports and others' annotations stay."""
    metadata = live.get("metadata") or wanted["metadata"]
    spec = live.get("spec", {})
    annotations = dict(metadata.get("annotations", {}))
    for key in annotations.pop(labels.OWN_ANNOTATIONS, "").split():
        annotations.pop(key, None)
    if own := wanted["metadata"].get("annotations"):
        annotations |= {**own, labels.OWN_ANNOTATIONS: " ".join(sorted(own))}
    metadata = {key: value for key, value in metadata.items() if key != "annotations"}
    metadata["labels"] = metadata.get("labels", {}) | wanted["metadata"]["labels"]
    if annotations:
        metadata["annotations"] = annotations
    node_ports = {
        port.get("name"): {"nodePort": port["nodePort"]}
        for port in spec.get("ports", [])
        if "nodePort" in port and wanted["spec"]["type"] != "ClusterIP"
    }
    ports = [node_ports.get(port["name"], {}) | port for port in wanted["spec"]["ports"]]
    return {
        **wanted,
        **live,
        "metadata": metadata,
        "spec": spec | wanted["spec"] | {"ports": ports},
    }


def _version(service: Json | None) -> str | None:
    return service["metadata"]["resourceVersion"] if service else None
