"""Finds the chart's own pods and Jobs that Kueue holds, of which no status can tell."""

from collections.abc import Iterator

from rayhelm.api import kueue, labels
from rayhelm.clients.kube import JOBS, PODS, Json, MissingRight
from rayhelm.sdk.target import Target

_OF_THE_CHART = f"{kueue.QUEUE},{labels.RELEASE},app.kubernetes.io/name=rayhelm"


def queued_notes(target: Target) -> Iterator[str]:
    """Nothing of a kind that the user may not list."""
    for kind in (JOBS, PODS):
        try:
            found = target.kube.list(kind, target.namespace, _OF_THE_CHART)
        except MissingRight:
            continue
        for metadata in (each["metadata"] for each in found if _is_held(each["spec"])):
            queue = metadata["labels"][kueue.QUEUE]
            yield f"The {kind.name} {metadata['name']} waits for quota in the queue {queue}."


def _is_held(spec: Json) -> bool:
    return spec.get("suspend") or {"name": kueue.GATE} in spec.get("schedulingGates", [])
