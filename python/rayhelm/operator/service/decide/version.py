"""A version is what a cluster runs: its pods and its Serve config."""

from dataclasses import dataclass

from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.manifests.identity import Owner, digest, template_hash
from rayhelm.manifests.ray_service import first_member, member_spec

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

    def can_grow_from(self, templates: dict[str, str]) -> bool:
        """Limits may change in place, and pod types may be added."""
        return templates.items() <= self.templates.items()


def version_of(service: Cluster, owner: Owner) -> Version:
    assert service.serve
    config, cluster = ServeConfig.of(service.serve), first_member(service, owner)
    templates = {name: template_hash(cluster, each) for name, each in cluster.workers.items()}
    templates[_HEAD_AND_STARTUP] = digest([template_hash(cluster, cluster.head), config.startup])
    spec = member_spec(service, owner.uid)
    return Version(spec, digest(spec), templates, config.data)
