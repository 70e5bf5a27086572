"""Whose a leftover of a Ray cluster is, and its removal, for the post-delete hook and `cleanup`."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from rayhelm.api import kueue, labels
from rayhelm.clients.kube import JOBS, PODS, RAYRUNS, ApiError, Json, Kind, Kube, label
from rayhelm.redis_keys import Record, State, sweep_all
from rayhelm.sdk.owners import Owners, service_of

PART = "app.kubernetes.io/component"
OPERATOR_LEASES = (labels.OPERATOR_LEASE, labels.SERVICES_LEASE, labels.RUNS_LEASE)
# Without its cluster a pod has nothing to drain to. Zero would not wait for its processes to end.
_GRACE_SECONDS = 2
# A finalizer that stays longer than this has probably lost its controller.
_FINALIZER_SECONDS = 5
_DELETES_IN_FLIGHT = 16
_POD_SECONDS = 30.0
_REDIS_SECONDS = 60.0


@dataclass(frozen=True)
class Leftover:
    kind: Kind
    obj: Json
    origin: str
    """The name of the cluster that left it or, for a hook's object, of the release."""

    @property
    def metadata(self) -> Json:
        metadata: Json = self.obj["metadata"]
        return metadata

    @property
    def state(self) -> str:
        if self.metadata.get("deletionTimestamp"):
            return "Terminating"
        if self.kind is JOBS:
            return "Failed" if has_failed(self.obj) else ""
        status = self.obj.get("status", {})
        return str(status.get("state" if self.kind is RAYRUNS else "phase") or "")

    def __str__(self) -> str:
        name = f"{self.kind.name.lower()}/{self.metadata['name']}"
        return f"{name} ({self.state})" if self.state else name


def has_failed(job: Json) -> bool:
    conditions = job.get("status", {}).get("conditions", [])
    return any(each["type"] == "Failed" and each["status"] == "True" for each in conditions)


def live_names(owners: Owners, candidates: Iterable[Json]) -> dict[str, str]:
    """The origins whose objects must stay, each with why. List the candidates before the owners."""
    if owners.services is not None:
        services = dict.fromkeys(owners.services, "its RayService still exists")
    else:
        # A suspended one has no member, and shows only as the owner of its Services and Secret.
        named = [service_of(member) or "" for member in owners.members.values()] + [
            owner["name"]
            for obj in candidates
            for owner in obj["metadata"].get("ownerReferences", [])
            if (owner["apiVersion"], owner["kind"]) == (labels.API_VERSION, labels.SERVICE_KIND)
        ]
        services = dict.fromkeys(named, "its RayService may still exist, and cannot be listed")
    return services | dict.fromkeys(owners.plain, "its RayCluster still exists")


def origin_of(obj: Json, owners: Owners) -> str | None:
    """The RayService or plain cluster for which our operator made this object, if it did."""
    cluster = operator_cluster(obj)
    if cluster is None:
        return None
    if member := owners.members.get(cluster):
        # Someone who has adopted a member keeps it, with all that it has.
        return service_of(member) if operator_cluster(member) else None
    return label(obj, labels.SERVICE) or cluster


def operator_cluster(obj: Json) -> str | None:
    """The cluster for which our operator made this object, if it did."""
    owners = obj["metadata"].get("ownerReferences", [])
    # A head owns the copy of its token.
    ours = (owner["apiVersion"] == labels.API_VERSION or owner["kind"] == "Pod" for owner in owners)
    adopted = not all(ours)
    if adopted or label(obj, labels.MANAGED_BY) != labels.MANAGER:
        return None
    return label(obj, labels.CLUSTER) or None


def list_runs(kube: Kube, namespace: str) -> list[Json]:
    """Without their logs, of which a namespace may have more than the hook has memory."""
    if not kube.has_kind(RAYRUNS, namespace):
        return []
    return [
        run | {"status": {"state": run.get("status", {}).get("state")}}
        for page in kube.pages(RAYRUNS, namespace)
        for run in page["items"]
    ]


def cluster_of_run(run: Json, owners: Owners) -> str:
    name: str = run["spec"]["cluster"]
    return (name in owners.members and service_of(owners.members[name])) or name


def hook_release(obj: Json) -> str | None:
    """The release to one of whose hooks this object belongs, if any."""
    if label(obj, PART) not in ("preflight", "smoke", "cleanup"):
        return None
    return label(obj, labels.RELEASE) or None


def remove(kube: Kube, leftovers: Iterable[Leftover]) -> None:
    """Deletes those very objects, never a namesake that came since."""

    def delete(leftover: Leftover) -> None:
        namespace, name, uid = (leftover.metadata[key] for key in ("namespace", "name", "uid"))
        grace = _GRACE_SECONDS if leftover.kind is PODS else None
        kube.delete(leftover.kind, namespace, name, uid, grace)

    with ThreadPoolExecutor(_DELETES_IN_FLIGHT) as pool:
        list(pool.map(delete, leftovers))


def wait_for_pods(kube: Kube, removed: Iterable[Leftover]) -> list[str]:
    """Waits for the removed pods to end, and returns a line on each that has not."""
    began = time.monotonic()
    pods = [each.obj for each in removed if each.kind is PODS]
    while pods:
        uids = {pod["metadata"]["uid"] for pod in pods}
        present = kube.list(PODS, pods[0]["metadata"]["namespace"])
        pods = [pod for pod in present if pod["metadata"]["uid"] in uids]
        waited = time.monotonic() - began
        for pod in pods if waited > 1 else ():
            _lift_kueues_finalizer(kube, pod)
        held = all(set(pod["metadata"].get("finalizers", ())) - {kueue.FINALIZER} for pod in pods)
        if not pods or waited >= (_FINALIZER_SECONDS if held else _POD_SECONDS):
            break
        time.sleep(0.5)
    return [_why_stuck(pod) for pod in pods]


def sweep_redis(kube: Kube, records: Iterable[Json]) -> Iterator[tuple[str, str]]:
    """Says what became of each record's keys and, where they are left, how to give them up."""
    for record, progress in sweep_all(kube, map(Record.of, records), _REDIS_SECONDS):
        if progress.state is not State.DONE:
            yield progress.message, f"To give them up, delete job/{record.name}."
        elif progress.message:
            yield progress.message, ""


def _lift_kueues_finalizer(kube: Kube, pod: Json) -> None:
    """Only from a pod that has ended or never ran. Kueue may keep it on the hosts of a group."""
    metadata = pod["metadata"]
    finalizers = metadata.get("finalizers", [])
    if kueue.FINALIZER in finalizers and metadata.get("deletionGracePeriodSeconds") == 0:
        patch = kueue.without_finalizer(finalizers, metadata["resourceVersion"])
        # Kueue may just have been quicker. A pod that stays is reported.
        with suppress(ApiError):
            kube.patch(PODS, metadata["namespace"], metadata["name"], {"metadata": patch})


def _why_stuck(pod: Json) -> str:
    if finalizers := pod["metadata"].get("finalizers"):
        cause = f"it waits for the finalizer {', '.join(finalizers)}"
    else:
        cause = f"node {pod['spec'].get('nodeName')} has not reported its end"
    return f"pod/{pod['metadata']['name']} is still terminating: {cause}."
