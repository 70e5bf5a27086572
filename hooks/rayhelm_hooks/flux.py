"""Tells Flux's user why a release was refused. Flux itself says only that a Job has failed."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rayhelm.api import labels
from rayhelm.clients.kube import EVENTS, SECRETS, Json, Kube, label

_GROUP = "helm.toolkit.fluxcd.io"
_MOST_EVENTS, _LONGEST_MESSAGE = 10, 1024


def find_helm_release(kube: Kube, hook: str) -> Json | None:
    """Flux names it in the labels of all that it makes, such as the hook's Secret."""
    secret = kube.get(SECRETS, kube.namespace, hook)
    if not secret or not (name := label(secret, f"{_GROUP}/name")):
        return None
    namespace = label(secret, f"{_GROUP}/namespace")
    return {
        "apiVersion": f"{_GROUP}/v2",
        "kind": "HelmRelease",
        "name": name,
        "namespace": namespace,
    }


def tell(kube: Kube, helm_release: Json, errors: Sequence[str]) -> None:
    for error in errors[:_MOST_EVENTS]:
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": f"{helm_release['name']}-", "namespace": kube.namespace},
            "involvedObject": helm_release,
            "type": "Warning",
            "reason": "PreflightRefused",
            "message": error.encode()[:_LONGEST_MESSAGE].decode(errors="ignore"),
            # With these four, an Event may be about an object in another namespace.
            "eventTime": datetime.now(UTC).isoformat(timespec="microseconds"),
            "action": "Preflight",
            "reportingComponent": labels.MANAGER,
            "reportingInstance": "preflight",
        }
        kube.create(EVENTS, event)
