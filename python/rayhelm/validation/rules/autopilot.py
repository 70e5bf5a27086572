"""GKE Autopilot's traps. Values do not name their platform, so a type's choice of nodes tells."""

from collections.abc import Iterator

from rayhelm.api.cluster import ResolvedType
from rayhelm.api.keys import entries, value_at
from rayhelm.api.labels import EVICTABLE
from rayhelm.validation.findings import Finding, warning
from rayhelm.validation.rules.subject import POD, Subject

_SPOT = "cloud.google.com/gke-spot"
_CLASS = "cloud.google.com/compute-class"
_STORAGE = "ephemeral-storage"
_REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def check(subject: Subject) -> Iterator[Finding]:
    for pod_type in subject.cluster.types:
        chosen = set(_node_labels(pod_type))
        spot = chosen & {(_SPOT, "true"), (_CLASS, "autopilot-spot")}
        keys = subject.where(
            pod_type, ("nodeSelector",), (*POD, "nodeSelector"), (*POD, "affinity")
        )
        if spot and pod_type.pod["metadata"].get("annotations", {}).get(EVICTABLE) != "true":
            message = (
                f"On GKE Autopilot, {pod_type.name} never gets a Spot node: Ray pods ask not to "
                "be evicted, and Spot nodes cannot promise that."
            )
            fix = f'Set `{EVICTABLE}: "true"` in its `annotations`.'
            yield warning("autopilot-spot", keys, message, fix)
        resources = pod_type.container["resources"]
        sized = any(_STORAGE in resources.get(bound, {}) for bound in ("requests", "limits"))
        if (spot or _CLASS in dict(chosen)) and not (sized or subject.lost(pod_type, _STORAGE)):
            message = (
                f"On GKE Autopilot, {pod_type.name} is evicted once its logs, packages and "
                "spilled objects pass 1Gi."
            )
            fix = f"Set `resources.requests.{_STORAGE}`, for instance to 10Gi."
            yield warning("autopilot-storage", keys, message, fix)


def _node_labels(pod_type: ResolvedType) -> Iterator[tuple[str, str]]:
    spec = pod_type.pod["spec"]
    for keys, value in entries(spec, ("nodeSelector",)):
        yield str(keys[-1]), str(value)
    for term, _ in entries(spec, (*_REQUIRED, "nodeSelectorTerms")):
        for rule, _ in entries(spec, (*term, "matchExpressions")):
            if value_at(spec, (*rule, "operator")) == "In":
                for _, value in entries(spec, (*rule, "values")):
                    yield str(value_at(spec, (*rule, "key"))), str(value)
