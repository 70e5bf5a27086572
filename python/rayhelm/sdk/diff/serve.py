"""The version that a RayService is to run, and how it gets there."""

from collections.abc import Sequence

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import value_at
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.serve_code import archive_files, code_digest
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.report import Rollout
from rayhelm.state.config_map import files_missing
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member, service_uid
from rayhelm.state.version import Version, version_of


def wanted_version(
    live: Live, service: Cluster, resource: Json, members: Sequence[Member]
) -> Version | Fault:
    """`resource` is the RayService or, without the right to read that, one of its members."""
    assert service.serve
    serve, uid = service.serve, service_uid(resource) or resource["metadata"]["uid"]
    owner = Owner(service.name, live.target.namespace, uid, live.release, labels.SERVICE_KIND)
    try:
        given = live.files(serve.files_from) if serve.files_from else {}
    except KeyError:
        return files_missing(serve.files_from)
    if given is None and members:
        # The ConfigMap cannot be read, but the upgrade does not change it either.
        before = value_at(resource, ("spec", "serve")) or {}
        if (before.get("filesFrom"), before.get("files", {})) == (serve.files_from, serve.files):
            return version_of(service, owner, members[-1].version.code)
    files = archive_files(serve, given or {})
    return version_of(service, owner, code_digest(files) if files else None)


def rollout_of(service: Cluster, version: Version, goal: Member | None) -> Rollout | None:
    """None if the goal serves that version already."""
    assert service.serve
    serve, serves_all = service.serve, goal is not None and goal.record.secured == 100
    if goal and goal.record.is_proven_with(version):
        return None
    return Rollout(
        strategy="InPlace" if serves_all else "NewCluster",
        cluster=goal.name if goal else None,
        surge_percent=serve.surge_percent,
        deadline_minutes=serve.deadline_minutes,
        drain_seconds=serve.drain_seconds,
    )
