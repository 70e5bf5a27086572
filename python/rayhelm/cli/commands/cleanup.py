"""`rayhelm cleanup`: lists, then removes, what deleted clusters and `ray down` left behind."""

import argparse
import sys
from functools import partial

from rayhelm.api import labels
from rayhelm.cli.support.arguments import add_target_arguments, target_of
from rayhelm.clients.kube import (
    DISRUPTION_BUDGETS,
    JOBS,
    LEASES,
    NETWORK_POLICIES,
    PODS,
    RAYCLUSTERS,
    SECRETS,
    SERVICES,
    ApiError,
    Json,
    Kind,
)
from rayhelm.errors import UserError
from rayhelm.redis_keys import Record, State, sweep_all
from rayhelm.sdk.leftovers import (
    OPERATOR_LEASES,
    Leftover,
    has_failed,
    hook_release,
    label,
    live_names,
    operator_cluster,
    origin_of,
    remove,
    wait_for_pods,
)
from rayhelm.sdk.owners import Owners, service_of
from rayhelm.sdk.target import Target

_POD_SECONDS = 30.0
_REDIS_SECONDS = 60.0
# Any other state may hide work: a pod on a silent node, a cluster in error or without a status.
_WITHOUT_WORK = ("Pending", "Succeeded", "Failed", "Terminating", "Suspended")
# The Python client's names in managedFields. They tell a Service of `ray up` with another name.
_RAY_UP_WRITERS = {"OpenAPI-Generator", "Swagger-Codegen"}
_GITOPS_MARKS = {"argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="only this cluster's leftovers")
    parser.add_argument("--yes", action="store_true", help="remove them, rather than list them")
    parser.add_argument(
        "--force", action="store_true", help="also a cluster whose ownerless head may still run"
    )
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target = target_of(args)
    skipped: list[str] = []
    found = _find(target, args.name, skipped)
    if not found:
        but = f", unless among its {', '.join(skipped)}" if skipped else ""
        print(f"Nothing is left behind in namespace {target.namespace}{but}.", file=sys.stderr)
        return 0
    in_use = set() if args.force else {each.origin for each in found if _is_working_head(each)}
    has_left_keys = False
    if not args.yes:
        for leftover in found:
            print(f"{leftover.origin}: {leftover}")
        print("Nothing was removed. Add --yes to remove these.", file=sys.stderr)
    else:
        doomed = [each for each in found if each.origin not in in_use]
        records = [each for each in doomed if label(each.obj, labels.REDIS_KEYS_OF)]
        doomed = [each for each in doomed if each not in records]
        remove(target.kube, doomed)
        for leftover in doomed:
            print(f"Removed {leftover}", flush=True)
        for line in wait_for_pods(target.kube, doomed, _POD_SECONDS):
            print(line, file=sys.stderr)
        has_left_keys = not _sweep_redis(target, records)
    for name in sorted(in_use):
        print(
            f"Cluster {name} is kept: its head may still run, so it may be in use. "
            "Add --force to remove it.",
            file=sys.stderr,
        )
    return 1 if args.yes and (in_use or has_left_keys) else 0


def _sweep_redis(target: Target, jobs: list[Leftover]) -> bool:
    """Returns whether all their keys have gone."""
    is_complete = True
    records = [Record.of(each.obj) for each in jobs]
    for record, progress in sweep_all(target.kube, records, _REDIS_SECONDS):
        if progress.state is not State.DONE:
            is_complete = False
            print(f"{progress.message} To give them up, delete job/{record.name}.", file=sys.stderr)
        elif progress.message:
            print(progress.message, flush=True)
    return is_complete


def _find(target: Target, name: str | None, skipped: list[str]) -> list[Leftover]:
    """Adds to `skipped` the kinds that the user may not list."""
    listed = partial(_list_if_allowed, target, skipped)
    pods = target.kube.list(PODS, target.namespace)
    services = target.kube.list(SERVICES, target.namespace)
    ours = f"{labels.MANAGED_BY}={labels.MANAGER}"
    secrets = listed(SECRETS, ours)
    budgets = listed(DISRUPTION_BUDGETS, ours)
    policies = listed(NETWORK_POLICIES, ours)
    records = listed(JOBS, labels.REDIS_KEYS_OF)
    failed = [job for job in listed(JOBS, labels.RELEASE) if has_failed(job)]
    leases = listed(LEASES, labels.RELEASE)
    owners = Owners.read(target.kube, target.namespace)
    live = live_names(owners, [*services, *secrets, *budgets])
    if name is not None:
        _refuse_if_live(name, owners, live)
    origins = [
        *((RAYCLUSTERS, each, origin_of(each, owners)) for each in owners.members.values()),
        *((PODS, pod, origin_of(pod, owners) or _ray_up_cluster(pod)) for pod in pods),
        *((SERVICES, x, origin_of(x, owners) or _ray_up_service(x, pods)) for x in services),
        *((SECRETS, secret, origin_of(secret, owners)) for secret in secrets),
        *((DISRUPTION_BUDGETS, budget, origin_of(budget, owners)) for budget in budgets),
        *((NETWORK_POLICIES, policy, origin_of(policy, owners)) for policy in policies),
        *((JOBS, record, _deleted_cluster(record, owners)) for record in records),
        *((JOBS, job, _dead_release(job, owners)) for job in failed),
        *((LEASES, lease, _idle_lease_release(lease, live)) for lease in leases),
    ]
    found = [
        Leftover(kind, obj, origin)
        for kind, obj, origin in origins
        if origin and origin not in live and name in (None, origin)
    ]
    return sorted(found, key=lambda leftover: leftover.origin)


def _refuse_if_live(name: str, owners: Owners, live: dict[str, str]) -> None:
    if name in owners.plain:
        raise UserError(
            f"Cluster {name} still has its RayCluster, so nothing of it is left over. "
            "Uninstall its release, or delete the RayCluster."
        )
    if member := owners.members.get(name):
        raise UserError(f"Cluster {name} is part of {service_of(member)}. Give that name.")
    if name in live:
        raise UserError(
            f"Nothing of {name} is left over: {live[name]}. "
            "Uninstall its release, or delete the RayService."
        )


def _list_if_allowed(target: Target, skipped: list[str], kind: Kind, selector: str) -> list[Json]:
    try:
        return target.kube.list(kind, target.namespace, selector)
    except ApiError as error:
        if not error.missing_right:
            raise
        print(f"Skipped {kind.plural}: {error}", file=sys.stderr)
        skipped.append(kind.plural)
        return []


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
    release = hook_release(job)
    live = [*owners.plain.values(), *owners.members.values(), *(owners.services or {}).values()]
    return None if any(label(each, labels.RELEASE) == release for each in live) else release


def _idle_lease_release(lease: Json, live: dict[str, str]) -> str | None:
    is_idle = lease["metadata"]["name"] in OPERATOR_LEASES and not live
    return label(lease, labels.RELEASE) if is_idle else None


def _is_working_head(leftover: Leftover) -> bool:
    """Or an ownerless cluster of a RayService, whose head has that for its owner."""
    has_head = leftover.kind is RAYCLUSTERS or label(leftover.obj, labels.ROLE) == labels.HEAD
    return (
        has_head
        and leftover.state not in _WITHOUT_WORK
        and not leftover.metadata.get("ownerReferences")
    )
