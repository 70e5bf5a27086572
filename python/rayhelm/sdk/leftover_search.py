"""Searches a whole namespace for what deleted clusters and `ray down` left behind."""

from collections.abc import Callable

from rayhelm.api import labels
from rayhelm.clients.kube import Json, Kind, MissingRight, kinds, label
from rayhelm.errors import RayhelmError
from rayhelm.sdk import leftovers
from rayhelm.sdk.leftovers import Leftover, live_names, operator_cluster, origin_of
from rayhelm.sdk.owners import Owners, service_of
from rayhelm.sdk.target import Target

# Any other state may hide work: a pod on a silent node, a cluster in error or without a status.
_WITHOUT_WORK = ("Pending", "Succeeded", "Failed", "Terminating", "Suspended")
# The Python client's names in managedFields. They tell a Service of `ray up` with another name.
_RAY_UP_WRITERS = {"OpenAPI-Generator", "Swagger-Codegen"}
_GITOPS_MARKS = {"argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name"}


def find_leftovers(
    target: Target, name: str | None, on_skipped: Callable[[Kind, MissingRight], object]
) -> list[Leftover]:
    """`on_skipped` hears of each kind that the user may not list."""

    def listed(kind: Kind, selector: str = "") -> list[Json]:
        try:
            if kind is kinds.RAYRUNS:
                return leftovers.list_runs(target.kube, target.namespace)
            return target.kube.list(kind, target.namespace, selector)
        except MissingRight as error:
            on_skipped(kind, error)
            return []

    pods = target.kube.list(kinds.PODS, target.namespace)
    services = target.kube.list(kinds.SERVICES, target.namespace)
    ours = f"{labels.MANAGED_BY}={labels.MANAGER}"
    secrets = listed(kinds.SECRETS, ours)
    budgets = listed(kinds.DISRUPTION_BUDGETS, ours)
    policies = listed(kinds.NETWORK_POLICIES, ours)
    claims = listed(kinds.VOLUME_CLAIMS, ours)
    records = listed(kinds.JOBS, labels.REDIS_KEYS_OF)
    failed = [job for job in listed(kinds.JOBS, labels.RELEASE) if leftovers.has_failed(job)]
    leases = listed(kinds.LEASES, labels.RELEASE)
    runs = listed(kinds.RAYRUNS)
    owners = Owners.read(target.kube, target.namespace)
    live = live_names(owners, [*services, *secrets, *budgets])
    if name is not None:
        _refuse_if_live(name, owners, live)
    else:
        runs = [run for run in runs if not _is_history(run, owners, leases)]
    origins = [
        *((kinds.RAYCLUSTERS, each, origin_of(each, owners)) for each in owners.members.values()),
        *((kinds.PODS, pod, origin_of(pod, owners) or _ray_up_cluster(pod)) for pod in pods),
        *((kinds.SERVICES, x, origin_of(x, owners) or _ray_up_service(x, pods)) for x in services),
        *((kinds.SECRETS, secret, origin_of(secret, owners)) for secret in secrets),
        *((kinds.DISRUPTION_BUDGETS, budget, origin_of(budget, owners)) for budget in budgets),
        *((kinds.NETWORK_POLICIES, policy, origin_of(policy, owners)) for policy in policies),
        *((kinds.VOLUME_CLAIMS, claim, origin_of(claim, owners)) for claim in claims),
        *((kinds.JOBS, record, _deleted_cluster(record, owners)) for record in records),
        *((kinds.JOBS, job, _dead_release(job, owners)) for job in failed),
        *((kinds.RAYRUNS, run, leftovers.cluster_of_run(run, owners)) for run in runs),
        *((kinds.LEASES, lease, _idle_lease_release(lease, live)) for lease in leases),
    ]
    found = [
        Leftover(kind, obj, origin)
        for kind, obj, origin in origins
        if origin and origin not in live and name in (None, origin)
    ]
    return sorted(found, key=lambda leftover: leftover.origin)


def _refuse_if_live(name: str, owners: Owners, live: dict[str, str]) -> None:
    if name in owners.plain:
        raise RayhelmError(
            f"Cluster {name} still has its RayCluster, so nothing of it is left over. "
            "Uninstall its release, or delete the RayCluster."
        )
    if member := owners.members.get(name):
        raise RayhelmError(f"Cluster {name} is part of {service_of(member)}. Give that name.")
    if name in live:
        raise RayhelmError(
            f"Nothing of {name} is left over: {live[name]}. "
            "Uninstall its release, or delete the RayService."
        )


def _ray_up_cluster(pod: Json) -> str | None:
    """The pods of `ray up` have Ray's labels and no owner."""
    is_ray_node = label(pod, labels.ROLE) in (labels.HEAD, labels.WORKER)
    return label(pod, labels.CLUSTER) if is_ray_node and _is_unclaimed(pod) else None


def _ray_up_service(service: Json, pods: list[Json]) -> str | None:
    """The head Service of `ray up` has no label: its name and selector must tell its cluster."""
    name = service["metadata"]["name"]
    selector = service["spec"].get("selector", {})
    by_component = name in (selector.get(labels.LEGACY_COMPONENT), selector.get(labels.COMPONENT))
    if not (by_component and name.endswith("-head") and _is_unclaimed(service)):
        return None
    cluster = name.removesuffix("-head").removesuffix("-ray")
    served = {
        operator_cluster(pod) or _ray_up_cluster(pod)
        for pod in pods
        if all(label(pod, key) == value for key, value in selector.items())
    }
    writers = {entry["manager"] for entry in service["metadata"].get("managedFields", [])}
    if writers & _RAY_UP_WRITERS and "ray" in name and len(served) <= 1:
        return served.pop() if served else cluster
    return cluster if name == labels.head_service_name(cluster) and served <= {cluster} else None


def _is_unclaimed(obj: Json) -> bool:
    metadata = obj["metadata"]
    marks = {*metadata.get("labels", {}), *metadata.get("annotations", {})}
    return not (metadata.get("ownerReferences") or marks & {labels.MANAGED_BY, *_GITOPS_MARKS})


def _deleted_cluster(record: Json, owners: Owners) -> str | None:
    """A RayService's cluster is known by the service's name, for as long as it exists."""
    name = label(record, labels.CLUSTER)
    return origin_of(owners.members[name], owners) if name in owners.members else name


def _dead_release(job: Json, owners: Owners) -> str | None:
    # While a release has a cluster, its failed Job's log is how to learn why an upgrade failed.
    release = leftovers.hook_release(job)
    return None if _lives_on(release, owners) else release


def _is_history(run: Json, owners: Owners, leases: list[Json]) -> bool:
    """A record is meant to outlive its cluster, for as long as its release or an operator does."""
    if release := label(run, labels.RELEASE):
        return _lives_on(release, owners)
    return any(lease["metadata"]["name"] == labels.RUNS_LEASE for lease in leases)


def _lives_on(release: str | None, owners: Owners) -> bool:
    live = [*owners.plain.values(), *owners.members.values(), *(owners.services or {}).values()]
    return any(label(each, labels.RELEASE) == release for each in live)


def _idle_lease_release(lease: Json, live: dict[str, str]) -> str | None:
    is_idle = lease["metadata"]["name"] in leftovers.OPERATOR_LEASES and not live
    return label(lease, labels.RELEASE) if is_idle else None


def is_working_head(leftover: Leftover) -> bool:
    """Or an ownerless cluster of a RayService, whose head has that for its owner."""
    has_head = leftover.kind is kinds.RAYCLUSTERS or label(leftover.obj, labels.ROLE) == labels.HEAD
    return (
        has_head
        and leftover.state not in _WITHOUT_WORK
        and not leftover.metadata.get("ownerReferences")
    )
