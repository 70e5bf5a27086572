"""Removes the keys that nothing can use any more from Redis, with a pod made from their record.

Each step may be repeated, and by several at once: operators, the cleanup hook and `cleanup`.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from rayhelm.api import labels
from rayhelm.clients.kube import annotations
from rayhelm.clients.kube.client import Kube
from rayhelm.clients.kube.errors import ApiError
from rayhelm.clients.kube.kinds import JOBS, PODS, RAYCLUSTERS, Json

_POLL_SECONDS = 0.5
# Kubernetes adds these to a Job's template, and the Job would end a pod that had them.
_JOB_LABELS = ("controller-uid", "job-name")


@dataclass(frozen=True, slots=True)
class Record:
    """What a Job of `pods.redis_record` says."""

    namespace: str
    name: str
    uid: str
    cluster: str
    cluster_uid: str
    session: str
    address: str
    is_abandoned: bool
    """The cluster has gone on to another session."""
    is_original: bool
    """It is no copy from a backup, whose cluster may run on elsewhere with the same Redis."""

    @classmethod
    def of(cls, job: Json) -> "Record":
        metadata = job["metadata"]
        tags, notes = metadata["labels"], metadata.get("annotations", {})
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            cluster=tags.get(labels.CLUSTER, ""),
            cluster_uid=tags[labels.REDIS_KEYS_OF],
            session=notes.get(labels.SESSION, ""),
            address=notes.get(labels.REDIS_ADDRESS, ""),
            is_abandoned=labels.ABANDONED in notes,
            is_original=notes.get(labels.ORIGINAL_UID) == metadata["uid"],
        )

    def left(self, why: str) -> str:
        return (
            f"Left the keys of cluster {self.cluster} that contain {self.session} in Redis at "
            f"{self.address}: {why.rstrip('.')}."
        )


class State(Enum):
    DONE = auto()
    """There is nothing more to do about the record."""
    HELD = auto()
    """A head may still use the keys."""
    RUNNING = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Progress:
    state: State
    message: str = ""
    """What was done, or what is left if it ends here."""


def advance(kube: Kube, record: Record) -> Progress:
    """Takes the next step. It judges by what it reads now, and never by a cache."""
    try:
        return _advance(kube, record)
    except ApiError as error:
        return Progress(State.FAILED, record.left(str(error)))


def sweep_all(
    kube: Kube, records: Iterable[Record], seconds: float
) -> Iterator[tuple[Record, Progress]]:
    """Tries each once, and gives how far it came in that time."""
    pending, deadline = list(records), time.monotonic() + seconds
    while pending:
        is_late = time.monotonic() >= deadline
        for record in list(pending):
            progress = advance(kube, record)
            if is_late or progress.state is not State.RUNNING:
                pending.remove(record)
                yield record, progress
        time.sleep(_POLL_SECONDS if pending else 0)


def _advance(kube: Kube, record: Record) -> Progress:
    namespace, name = record.namespace, record.name
    job = kube.get(JOBS, namespace, name)
    if job is None or job["metadata"]["uid"] != record.uid:
        return Progress(State.DONE)
    record, is_gone = Record.of(job), _is_gone(kube, record)
    if not (is_gone or record.is_abandoned):
        return Progress(State.DONE)
    if not record.is_original:
        kube.delete(JOBS, namespace, name, record.uid)
        return Progress(State.DONE, record.left(f"job/{name} may have come from a backup"))
    pod = kube.get(PODS, namespace, name)
    if pod is None:
        if head := _head_in_use(kube, record, is_gone):
            return Progress(State.HELD, record.left(f"its head {head} has not ended"))
        scope = ["cluster", record.cluster_uid] if is_gone else ["session", record.session]
        _create(kube, _sweep_pod(job, scope))
        return Progress(State.RUNNING, record.left(f"pod/{name} has not started"))
    status = pod.get("status", {})
    states = (
        x["state"] for x in status.get("containerStatuses", []) if x["name"] == labels.REDIS_SWEEP
    )
    state: Json = next(states, {})
    ended = state.get("terminated", status if status.get("phase") == "Failed" else None)
    if ended is None or "deletionTimestamp" in pod["metadata"]:
        reason = state.get("waiting", {}).get("reason") or status.get("phase", "Pending")
        return Progress(State.RUNNING, record.left(f"pod/{name} has not ended ({reason})"))
    if ended.get("exitCode") == 0:
        kube.delete(JOBS, namespace, name, record.uid)
        whose = (
            "cluster" if "cluster" in pod["spec"]["containers"][0]["args"] else "an old session of"
        )
        told = f"Removed the keys of {whose} {record.cluster} from Redis at {record.address}."
        progress = Progress(State.DONE, told)
    else:
        said = ended.get("message", "").strip().splitlines() or [ended.get("reason", "it failed")]
        progress = Progress(State.FAILED, record.left(said[-1]))
    kube.delete(PODS, namespace, name, pod["metadata"]["uid"])
    return progress


def _is_gone(kube: Kube, record: Record) -> bool:
    metadata = (kube.get(RAYCLUSTERS, record.namespace, record.cluster) or {}).get("metadata", {})
    return metadata.get("uid") != record.cluster_uid or "deletionTimestamp" in metadata


def _head_in_use(kube: Kube, record: Record, in_any_session: bool) -> str | None:
    """One that is ending would write its keys again, and one that was orphaned runs on."""
    selector = f"{labels.COMPONENT}={labels.head_service_name(record.cluster)}"
    for pod in kube.list(PODS, record.namespace, selector):
        session = annotations(pod).get(labels.SESSION, "")
        is_ours = session.startswith(f"{record.cluster_uid}-") and in_any_session
        has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
        if (is_ours or session == record.session) and not has_ended:
            return str(pod["metadata"]["name"])
    return None


def _sweep_pod(job: Json, arguments: list[str]) -> Json:
    template = job["spec"]["template"]
    tags = template["metadata"]["labels"]
    metadata = {
        "name": job["metadata"]["name"],
        "namespace": job["metadata"]["namespace"],
        "labels": {k: v for k, v in tags.items() if k.rpartition("/")[2] not in _JOB_LABELS},
        "ownerReferences": [JOBS.reference(job)],
    }
    containers = [{**template["spec"]["containers"][0], "args": arguments}]
    return PODS.manifest(metadata, {**template["spec"], "containers": containers})


def _create(kube: Kube, pod: Json) -> None:
    try:
        kube.create(PODS, pod)
    except ApiError as error:
        if error.status != 409:  # somebody else was quicker
            raise
