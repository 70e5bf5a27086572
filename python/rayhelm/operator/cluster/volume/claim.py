"""The little that the operator keeps of a claim."""

from dataclasses import dataclass

from rayhelm.api.merge import Json
from rayhelm.api.times import seconds_of
from rayhelm.state.faults import Fault
from rayhelm.state.pod import owner_uid


@dataclass(frozen=True)
class Claim:
    uid: str = ""
    """Empty if there is none, or it could not be read."""
    is_ours: bool = False
    deleted: float | None = None
    size: str = ""
    storage_class: str | None = None
    is_unknown: bool = False
    refusal: Fault | None = None
    """Why it stays unknown."""

    @property
    def is_usable(self) -> bool:
        """Kubernetes starts no pod on one that is being deleted."""
        return self.is_ours and self.deleted is None

    @property
    def is_lost(self) -> bool:
        return not (self.is_usable or self.is_unknown)


def read_claim(stored: Json, cluster_uid: str) -> Claim:
    metadata, spec = stored["metadata"], stored["spec"]
    return Claim(
        uid=metadata["uid"],
        is_ours=owner_uid(stored) == cluster_uid,
        deleted=seconds_of(metadata.get("deletionTimestamp")),
        size=spec["resources"]["requests"]["storage"],
        storage_class=spec.get("storageClassName"),
    )
