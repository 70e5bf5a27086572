"""Whether any operator serves a namespace."""

from datetime import UTC, datetime, timedelta

from rayhelm.api import labels
from rayhelm.clients.kube import LEASES, MissingRight
from rayhelm.sdk.target import Target

# Many times a lease's duration, because this compares two machines' clocks.
_SILENT_OPERATOR = timedelta(minutes=2)


def is_unserved(target: Target, kind: str) -> bool:
    """Whether no operator holds the Lease for that kind. False for a user who may not look."""
    name = labels.SERVICES_LEASE if kind == labels.SERVICE_KIND else labels.OPERATOR_LEASE
    try:
        lease = target.kube.get(LEASES, target.namespace, name)
    except MissingRight:
        return False
    renewed = (lease or {}).get("spec", {}).get("renewTime")
    return not renewed or datetime.now(UTC) - datetime.fromisoformat(renewed) > _SILENT_OPERATOR
