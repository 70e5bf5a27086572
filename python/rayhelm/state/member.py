"""A member is one of a RayService's clusters. It carries its own record, for the next operator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pydantic import ValidationError

from rayhelm.api import labels
from rayhelm.api.fields import StatusModel
from rayhelm.api.merge import Json
from rayhelm.api.packages import Build, Inheritance
from rayhelm.api.status import ClusterStatus
from rayhelm.manifests.identity import Owner, digest
from rayhelm.state.pod import owner_uid
from rayhelm.state.version import Version

Sizes = dict[str, dict[str, int]]
"""A count of replicas for each application and deployment."""


class Record(StatusModel):
    serial: int = 0
    spec_digest: str = ""
    """Of the spec as we asked for it, whatever admission has made of it."""
    templates: dict[str, str] = {}
    """As it was made."""
    restamped: dict[str, str] = {}
    """In their place, once it has gained a pod type or the hash has a new version."""
    config: Json = {}
    """The last config that was healthy here or, until one is, the one that it starts with."""
    secured: int = 0
    """The capacity, in percent, at which it was found healthy. Above 0 it takes requests."""
    has_served: bool = False
    completed: int = 0
    """Above 0 once it has served alone. The member that did so last has the highest."""
    deployments: dict[str, list[str]] | None = None
    """Those of each application of `config`. None where Ray cannot replace them in place."""
    surges: bool = False
    """A config has been changed in place, so each from then on starts new replicas first."""
    refused: str = ""
    """The digest of a config that cannot be had in place."""
    is_on_trial: bool = False
    """Serve may run another config than `config`, also once the spec has gone back to that."""
    is_lost: bool = False
    """Its head is gone, or beyond our reach. Its workers may still serve."""
    sizes: Sizes = {}
    """What it takes over from the others. Serve scales it no lower until it has served alone."""
    is_unsized: bool = False
    """It could not start at those sizes, and has gone without."""
    overrides: dict[str, dict[str, Json]] = {}
    """The options that each deployment gets beside those in `config`."""
    revisions: dict[str, str] = {}
    """For each application of `config` whose `user_config` was changed here, a digest of that."""
    canary: str = ""
    """When it became a canary. It is one until it serves alone, or no more."""
    is_promoted: bool = False
    predecessor: str = ""
    """The id of the version that served before its own. Going back to that needs no canary."""
    stops: list[int] | None = None
    """The capacities through which it shrinks when there is no surge. None until that is needed."""

    @property
    def stamps(self) -> dict[str, str]:
        return self.restamped or self.templates

    def is_proven_with(self, version: Version) -> bool:
        """Whether its member was found healthy with all replicas of that version's config."""
        return self.secured == 100 and self.config == version.config and not self.is_on_trial

    def runs(self, version: Version) -> bool:
        return self.config == version.config and version.can_grow_from(self.stamps)

    def fits(self, version: Version) -> bool:
        """Whether its member can come to run that version."""
        if self.is_lost or not version.can_grow_from(self.stamps):
            return False
        if self.config == version.config or not self.has_served:
            return True
        if version.wants_canary or self.canary:
            # Within one cluster, two configs cannot be held side by side.
            return False
        return self.deployments is not None and self.refused != digest(version.config)


class _Recorded(Protocol):
    @property
    def record(self) -> Record: ...


_R = TypeVar("_R", bound=_Recorded)


def goal_among(members: Sequence[_R], version: Version) -> _R | None:
    """The member that is to run the version. None if that takes a new one."""
    fitting = [each for each in members if each.record.fits(version)]
    canaries = [each for each in fitting if each.record.canary and each.record.secured]
    return max(canaries or fitting, key=lambda each: each.record.secured, default=None)


def baseline_among(members: Sequence[_R], version: Version) -> _R | None:
    """The member beside which the version is to be a canary. None if it is to be none."""
    served = (x for x in members if x.record.has_served and x.record.config and not x.record.canary)
    last = max(served, key=lambda each: (each.record.completed, each.record.secured), default=None)
    if not (version.wants_canary and last) or last.record.runs(version):
        return None
    return None if last.record.predecessor == version.id else last


def is_promoted(members: Sequence[_Recorded], version: Version) -> bool:
    """Also in a member that has since lost its head."""
    return any(each.record.is_promoted and each.record.runs(version) for each in members)


@dataclass(frozen=True)
class Member:
    name: str
    resource: Json
    record: Record
    capacity: int
    """Its share of each deployment's replicas, in percent."""
    status: ClusterStatus

    @property
    def uid(self) -> str:
        return str(self.resource["metadata"]["uid"])

    @property
    def serving(self) -> Json:
        return dict(self.resource["spec"].get("serving", {}))

    @property
    def keeps_head_state(self) -> bool:
        """In Redis or on a volume, so that a new head finds the workers and Serve again."""
        stores = self.resource["spec"].get("faultTolerance", {})
        return bool(stores.get("redis")) or stores.get("volume") is not None

    @property
    def token_secret(self) -> tuple[str, str] | None:
        """A member may be older than the service's `auth`."""
        auth = self.resource["spec"].get("auth", {})
        source = auth.get("existingSecret", ""), auth.get("existingSecretKey", "")
        return source if auth.get("enabled", True) else None

    @property
    def version(self) -> Version:
        record = self.record
        return Version(self.resource["spec"], record.spec_digest, record.stamps, record.config)


def read_member(resource: Json) -> Member:
    metadata = resource["metadata"]
    metadata.pop("managedFields", None)
    try:
        record = Record.model_validate_json(metadata.get("annotations", {}).get(labels.RECORD, ""))
    except ValidationError:
        # Somebody has edited it. It may be serving, so it stays until another cluster does.
        record = Record(secured=100, has_served=True, is_lost=True)
    capacity = int(resource["spec"].get("serving", {}).get("capacityPercent", 100))
    status = ClusterStatus.model_validate(resource.get("status") or {})
    return Member(metadata["name"], resource, record, capacity, status)


def service_uid(obj: Json) -> str:
    return owner_uid(obj, labels.SERVICE_KIND)


def new_manifest(owner: Owner, name: str, builds: Sequence[Build] = ()) -> Json:
    metadata = {"name": name, **owner.metadata()}
    if builds:
        inherited = Inheritance(builds=list(builds)).model_dump_json(by_alias=True)
        metadata["annotations"] = {labels.INHERITED_BUILDS: inherited}
    return {"apiVersion": labels.API_VERSION, "kind": labels.KIND, "metadata": metadata}


def manifest_with(resource: Json, spec: Json, capacity: int, record: Record) -> Json:
    metadata = resource["metadata"]
    notes = {
        **metadata.get("annotations", {}),
        labels.RECORD: record.model_dump_json(by_alias=True),
    }
    return {
        **resource,
        "metadata": {**metadata, "annotations": notes},
        "spec": {**spec, "serving": {**spec.get("serving", {}), "capacityPercent": capacity}},
    }
