"""The version that a RayService is to run, and how it gets there."""

from collections.abc import Sequence

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import value_at
from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.api.service_status import ServiceStatus
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.serve_code import archive_files, code_digest
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.report import Rollout
from rayhelm.state.config_map import files_missing
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member, baseline_among, goal_among, is_promoted, service_uid
from rayhelm.state.version import Version, version_of
from rayhelm.validation.rules.serve_upgrade import has_lone_replica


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


def rollout_of(
    service: Cluster, version: Version, members: Sequence[Member], resource: Json
) -> Rollout | None:
    """None if a member serves that version already."""
    assert service.serve
    goal = goal_among(members, version)
    serve, serves_all = service.serve, goal is not None and goal.record.secured == 100
    if goal and goal.record.is_proven_with(version):
        return None
    is_canary = baseline_among(members, version) and not is_promoted(members, version)
    return Rollout(
        strategy="InPlace" if serves_all else "NewCluster",
        cluster=goal.name if goal else None,
        surge_percent=serve.surge_percent,
        canary_percent=serve.canary_percent if is_canary else None,
        has_gap=not (serve.surge_percent or is_canary) and _runs_lone_replica(members, resource),
        deadline_minutes=serve.deadline_minutes,
        drain_seconds=serve.drain_seconds,
    )


def _runs_lone_replica(members: Sequence[Member], resource: Json) -> bool:
    """The status knows the counts that only the code sets."""
    applications = ServiceStatus.model_validate(resource.get("status") or {}).serve.applications
    fewest = min((x.target_replicas for app in applications for x in app.deployments), default=1)
    configs = (ServeConfig(each.record.config) for each in members if each.record.secured)
    return fewest < 2 and any(map(has_lone_replica, configs))
