"""What an upgrade does to each RayCluster and RayService of a release."""

from typing import Literal

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, resolve
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec
from rayhelm.api.packages import builds_in
from rayhelm.manifests.packages import list_digest
from rayhelm.sdk.diff.edits import with_edits
from rayhelm.sdk.diff.keys import spec_changes
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.pods import Fate, all_alike, pod_changes, target_for
from rayhelm.sdk.diff.report import ClusterDiff
from rayhelm.sdk.diff.serve import rollout_of, wanted_version
from rayhelm.sdk.diff.work import work_on
from rayhelm.sdk.target import status_of
from rayhelm.state.faults import Fault
from rayhelm.state.member import goal_among
from rayhelm.state.pod import Pod, live_head
from rayhelm.state.spec import owner_of, read_spec

_DELETED = Fate("Remove", "AtOnce", "its cluster is deleted")
_SUSPENDED = Fate("Remove", "AtOnce", "its cluster is suspended")
_SUCCEEDED = Fate("Replace", "AfterRollout", "a new cluster takes over")


def deleted(live: Live, name: str) -> ClusterDiff:
    kind = labels.KIND if name in live.running.plain else labels.SERVICE_KIND
    said = ClusterDiff(name=name, kind=kind, action="Delete")
    _remove_all(said, live, _DELETED)
    return said


def upgraded(live: Live, wanted: Cluster, spec: Json) -> ClusterDiff:
    """`spec` is what the chart renders for it."""
    name, running = wanted.name, live.running
    kind = labels.SERVICE_KIND if wanted.serve else labels.KIND
    said = ClusterDiff(name=name, kind=kind, action="Create")
    resource = (running.services if wanted.serve else running.plain).get(name)
    if resource is None:
        if name in running.names:
            said.action = "Replace"
            _remove_all(said, live, _DELETED)
        said.packages = "Build" if wanted.spec.packages and not wanted.spec.suspend else None
        return said
    if resource["kind"] == kind:
        edited, said.notes = with_edits(spec, resource)
        said.keys = spec_changes(resource.get("spec", {}), edited)
        said.action = "Change" if said.keys else "Keep"
        if isinstance(read := wanted if edited == spec else read_spec(name, edited), Fault):
            said.notes.append("With those edits the spec is invalid, so it would not be applied.")
            return said
        wanted = read
        if not said.keys and _is_up_to_date(resource):
            return said
    else:
        said.action = "Unknown"  # A member stands in for a RayService that cannot be read.
    if wanted.spec.suspend:
        _remove_all(said, live, _SUSPENDED)
    elif wanted.serve:
        _roll_out(said, live, wanted, resource)
    else:
        _apply(said, live, wanted, resource)
    return said


def _is_up_to_date(resource: Json) -> bool:
    """Then its pods need no look, and they are most of what there is to read."""
    status = status_of(resource)
    is_current = status.observed_generation == resource["metadata"]["generation"]
    condition = status.condition("UpToDate")
    return is_current and condition is not None and condition.status == "True"


def _clusters_of(live: Live, name: str) -> list[Json]:
    plain = live.running.plain.get(name)
    return [plain] if plain else [each.resource for each in live.members(name)]


def _pods_in(said: ClusterDiff, live: Live, clusters: list[Json]) -> list[Pod]:
    found = [live.pods(each) for each in clusters]
    said.pods_checked &= None not in found
    return [pod for pods in found for pod in pods or ()]


def _remove_all(said: ClusterDiff, live: Live, fate: Fate) -> None:
    clusters = _clusters_of(live, said.name)
    said.pods = all_alike(_pods_in(said, live, clusters), fate)
    if said.pods:
        said.work = work_on(live, clusters)


def _apply(said: ClusterDiff, live: Live, wanted: Cluster, resource: Json) -> None:
    """A spec, to the RayCluster that runs."""
    pods = _pods_in(said, live, [resource])
    if not said.pods_checked:
        return
    target, status = target_for(wanted, owner_of(resource), pods), status_of(resource)
    said.pods = pod_changes(target, pods)
    said.held_back, said.image_check = dict(target.held_back), bool(target.image_check)
    if not live_head(pods):
        said.notes.append("It has no head now. The next one starts with the new values.")
    if target.head_is_outdated or not live_head(pods):
        said.packages = _packages(wanted, [resource])
    if said.leaving:
        rates = status.bill.rates if status.bill else []
        said.busy = {x.pod_type: x.pods - x.idle for x in rates if x.pods > x.idle}
        said.work = work_on(live, [resource])
        said.deadline_minutes = wanted.spec.upgrade.deadline_minutes
        said.max_unavailable = wanted.spec.upgrade.max_unavailable


def _roll_out(said: ClusterDiff, live: Live, wanted: Cluster, resource: Json) -> None:
    members = live.members(wanted.name)
    if isinstance(version := wanted_version(live, wanted, resource, members), Fault):
        said.notes.append(f"It would be stalled, and go on as it is. {version.message}")
        return
    goal = goal_among(members, version)
    said.rollout = rollout_of(wanted, version, members, resource)
    if goal:
        spec = ClusterSpec.model_validate(version.spec)
        _apply(said, live, resolve(goal.name, spec), goal.resource)
    else:
        said.packages = _packages(wanted, [resource, *(each.resource for each in members)])
    others = [each.resource for each in members if each is not goal]
    if pods := _pods_in(said, live, others):
        said.pods += all_alike(pods, _SUCCEEDED)
        said.work += work_on(live, others, with_actors=False)
        said.deadline_minutes = wanted.spec.upgrade.deadline_minutes


def _packages(wanted: Cluster, resources: list[Json]) -> Literal["Build", "Reinstall"] | None:
    """What the next head does about them."""
    if not wanted.spec.packages:
        return None
    builds = (build for each in resources for build in builds_in(status_of(each).packages))
    known = {(each.list_digest, each.image) for each in builds}
    return "Reinstall" if (list_digest(wanted), wanted.head.image) in known else "Build"
