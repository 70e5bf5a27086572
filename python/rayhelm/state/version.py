"""A version is what a cluster runs: its pods, its files and its Serve config."""

from dataclasses import dataclass

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.manifests.first_hash import first_hashes
from rayhelm.manifests.identity import Owner, digest, template_hash
from rayhelm.manifests.ray_service import first_member, member_spec
from rayhelm.manifests.serve_code import with_code
from rayhelm.validation.serve_reader import read_serve_config

# No pod type has this name.
_HEAD_AND_STARTUP = ""


@dataclass(frozen=True)
class Version:
    spec: Json
    """Of its RayCluster."""
    spec_digest: str
    templates: dict[str, str]
    """A digest of each thing that cannot change in a running cluster."""
    config: Json
    first_templates: frozenset[tuple[str, str]] = frozenset()
    """The same, as a member that chart 0.2.0 made has them until it is stamped anew."""
    wants_canary: bool = False

    @property
    def id(self) -> str:
        return digest([self.templates, self.config])

    @property
    def code(self) -> str | None:
        """A digest of its files."""
        code: str | None = self.spec.get("serving", {}).get("code")
        return code

    def can_grow_from(self, templates: dict[str, str]) -> bool:
        """Limits may change in place, and pod types may be added."""
        return templates.items() <= {*self.templates.items(), *self.first_templates}


def version_of(service: Cluster, owner: Owner, code: str | None = None) -> Version:
    assert service.serve
    config, cluster = read_serve_config(service.serve), first_member(service, owner, code)
    types = cluster.types

    def entry(pod_type: ResolvedType, stamp: str) -> tuple[str, str]:
        of_head = _HEAD_AND_STARTUP, digest([stamp, config.startup])
        return of_head if pod_type.is_head else (pod_type.name, stamp)

    templates = dict(entry(each, template_hash(cluster, each)) for each in types)
    first = frozenset(entry(each, x) for each in types for x in first_hashes(cluster, each))
    spec = member_spec(service, owner.uid, code)
    data = with_code(config.data) if code else config.data
    return Version(spec, digest(spec), templates, data, first, service.serve.canary_percent < 100)
