"""A cluster's status, with what that cannot say about itself."""

from collections.abc import Sequence

from rayhelm.api import labels
from rayhelm.api.service_status import ServeStatus
from rayhelm.api.status import ClusterStatus
from rayhelm.clients.kube import Json
from rayhelm.errors import RayhelmError
from rayhelm.sdk.notebook import Row, html
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.readiness import queued_notes, trouble
from rayhelm.sdk.target import Target, status_of


class Status(ClusterStatus):
    """What `rayhelm status` shows."""

    name: str = ""
    namespace: str = ""
    notes: list[str] = []
    serve: ServeStatus | None = None
    """Only a RayService has it."""

    @property
    def trouble(self) -> str | None:
        """Why Ray cannot be reached, or a service does not run its spec."""
        return trouble(self)

    def as_dict(self) -> Json:
        """As `rayhelm status -o json` has it."""
        identity = {"name": self.name, "namespace": self.namespace, "notes": self.notes}
        return identity | self.model_dump(by_alias=True, exclude=None if self.serve else {"serve"})

    def _repr_html_(self) -> str:
        types: list[Row] = [
            {"Type": x.name, "Ready": x.ready, "Starting": x.starting, "Draining": x.draining}
            | {"Min": x.min_workers, "Max": x.max_workers, "Cost an hour": f"{x.cost:g}"}
            for x in self.pod_types
        ]
        waiting: list[Row] = [
            {"Waiting": f"{x.count} x {x.demand}", "Reason": x.reason, "Message": x.message}
            for x in self.waiting
        ]
        applications: list[Row] = [
            {"Application": app.name, "Deployment": x.name, "Status": x.status}
            | {"Replicas": f"{x.replicas}/{x.target_replicas}"}
            for app in (self.serve.applications if self.serve else ())
            for x in app.deployments
        ]
        title = f"{self.name} in namespace {self.namespace}: {self.phase or 'Unknown'}"
        said = [title, *self.notes, self.trouble or "", self.failing_minimum or ""]
        return html(said, applications, types, waiting)


def statuses(target: Target, name: str | None = None) -> list[Status]:
    """Of that cluster, or else of all."""
    queued = queued_notes(target)
    try:
        clusters = target.clusters(name)
    except RayhelmError as error:
        # A preflight that waits is why there is no cluster yet.
        error.add("".join(f" {note}" for notes in queued.values() for note in notes))
        raise
    is_unserved = target.unserved_among(clusters)
    return [
        status_report(each, is_unserved(each), queued.get(each["metadata"]["namespace"], ()))
        for each in clusters
    ]


def status_report(cluster: Json, unserved: bool = False, more_notes: Sequence[str] = ()) -> Status:
    """`unserved` says that no operator holds the Lease for that kind in that namespace."""
    status, metadata = status_of(cluster), cluster["metadata"]
    notes = [*_notes(cluster, status, unserved), *more_notes]
    return Status(
        name=metadata["name"], namespace=metadata["namespace"], notes=notes, **dict(status)
    )


def _notes(cluster: Json, status: ClusterStatus, unserved: bool) -> list[str]:
    if cluster["metadata"].get("deletionTimestamp"):
        held_by = ", ".join(cluster["metadata"].get("finalizers", []))
        return [f"It is being deleted, and waits for the finalizers: {held_by}."]
    if unserved and cluster["kind"] == labels.SERVICE_KIND:
        return [
            "No operator serves this namespace's RayServices, so nothing is rolled out and this "
            "status may be old. Check the operator's pod, or set operator.rayServices on it."
        ]
    if unserved:
        return [
            "No operator serves this namespace, so nothing scales and this status may be old. "
            "Check the operator's pod, or install one."
        ]
    if status.observed_generation < cluster["metadata"]["generation"]:
        return ["The operator has not yet acted on the latest change. If this lasts, read its log."]
    if service := service_of(cluster):
        return [f"It is one of the clusters of the RayService {service}."]
    return []
