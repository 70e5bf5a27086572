"""A cluster for one run. The run's Secret owns it, and the operator deletes that after the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rayhelm.api.cluster import Cluster
from rayhelm.api.release import ClusterValues
from rayhelm.api.values import cluster_values
from rayhelm.clients.kube import NETWORK_POLICIES, RAYCLUSTERS, Json, Kind
from rayhelm.errors import InvalidInput
from rayhelm.manifests.network_policy import policy_from_values
from rayhelm.sdk.files import DEFAULT_RELEASE, Source, load
from rayhelm.validation.parsing import parse


@dataclass(frozen=True)
class OwnSpec:
    cluster: Json
    """The RayCluster's spec."""
    resolved: Cluster
    policy: Callable[[Json], Json] | None
    """With `networkPolicy`, makes that from the RayCluster's metadata."""

    def manifests(self, metadata: Json) -> dict[Kind, Json]:
        """The policy comes first, so that no pod is ever open."""
        first = {NETWORK_POLICIES: self.policy(metadata)} if self.policy else {}
        return first | {RAYCLUSTERS: RAYCLUSTERS.manifest(metadata, self.cluster)}


def spec_from(paths: Sequence[Source], wanted: str | None, say: Callable[[str], object]) -> OwnSpec:
    checked = load(paths)
    if errors := [str(finding) for finding in checked.findings if finding.is_error]:
        raise InvalidInput("\n".join(["The values have errors.", *errors]))
    clusters = [each for each in checked.clusters if wanted in (None, each.name)]
    if len(clusters) != 1:
        has = ", ".join(each.name for each in checked.clusters) or "none"
        raise InvalidInput(f"Give one of the values' clusters as NAME. They have: {has}.")
    if clusters[0].serve:
        say("The run's cluster leaves out `serve`, so no application runs on it.")
    spec = clusters[0].spec
    values = cluster_values(checked.values, DEFAULT_RELEASE).get(clusters[0].name, {})
    settings = parse(ClusterValues, values).model.network_policy
    return OwnSpec(
        spec.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude={"serve"}),
        clusters[0],
        partial(policy_from_values, spec, settings) if settings.enabled else None,
    )
