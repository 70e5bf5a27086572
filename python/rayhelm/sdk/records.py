"""RayRuns, as plain JSON: finding one by the id that users know, and what it says."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rayhelm.api import run_marks
from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import RAYRUNS, ApiError, Json, MissingRight, annotations, label
from rayhelm.errors import Forbidden, InvalidInput, NotFound, Unavailable
from rayhelm.jobs.news import LAST_LOG_SECONDS, News
from rayhelm.sdk.rights import how_to_grant
from rayhelm.sdk.target import Target

# The operator makes the record of a Job, or of a `ray job submit`, a few seconds later.
LATE_SECONDS = 6.0
_POLL_SECONDS = 0.5
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


def id_of(record: Json) -> str:
    return annotations(record).get(run_marks.RAY_JOB) or str(record["metadata"]["name"])


def user_of(record: Json) -> str | None:
    return record.get("status", {}).get("by") or annotations(record).get(run_marks.STARTED_BY)


def created(obj: Json) -> float:
    return seconds_of(obj["metadata"]["creationTimestamp"]) or 0


def clusters_of(record: Json) -> set[str]:
    """That of a RayService is also on the clusters that its attempts went to."""
    tried = (each["cluster"] for each in record.get("status", {}).get("attempts", []))
    return {record["spec"]["cluster"], *tried}


def is_on(record: Json, cluster: str | None) -> bool:
    return cluster is None or cluster in clusters_of(record)


def news_of(record: Json) -> News:
    uid = annotations(record).get(run_marks.OF_JOB) or record["metadata"]["uid"]
    status = record.get("status") or {}
    ended = seconds_of(status.get("ended"))
    is_late = ended is not None and time.time() > ended + LAST_LOG_SECONDS
    return News(
        id_of(record),
        None if annotations(record).get(run_marks.RAY_JOB) else uid,
        status,
        has_last_log=is_late or bool(label(record, run_marks.FINISHED)),
    )


@contextmanager
def explained(target: Target) -> Iterator[None]:
    """Adds the command that mends a missing CRD, or a missing right on RayRuns."""
    try:
        yield
    except ApiError as error:
        if error.resource != RAYRUNS.resource:
            raise
        if isinstance(error, MissingRight) and not target.all_namespaces:
            raise Forbidden(f"{error} {how_to_grant(target, error.verb, RAYRUNS)}") from error
        if error.status == 404:
            require_kind(target)
        raise


def require_kind(target: Target) -> None:
    if not target.kube.has_kind(RAYRUNS, target.namespace):
        raise Unavailable(
            "Kubernetes does not know RayRuns. An administrator adds their CRD with:\n"
            "  kubectl apply --server-side --force-conflicts -f charts/rayhelm/crds/"
        )


def get(target: Target, name: str) -> Json | None:
    """Ray's ids may hold characters that no name in Kubernetes can."""
    with explained(target):
        return target.kube.get(RAYRUNS, target.namespace, name) if _NAME.fullmatch(name) else None


def listed(target: Target, cluster: str | None = None) -> list[Json]:
    """Oldest first."""
    with explained(target):
        found = [x for x in target.kube.list(RAYRUNS, target.scope) if is_on(x, cluster)]
    return sorted(found, key=lambda x: (created(x), x.get("status", {}).get("serial") or 0))


def history(target: Target, cluster: str | None) -> list[Json]:
    """As `listed`, but a misspelled name does not pass for an idle cluster."""
    found = listed(target, cluster)
    if cluster and not found and not target.all_namespaces:
        target.cluster(cluster)
    return found


def find(target: Target, run_id: str, cluster: str | None) -> Json:
    """By its name, or else by Ray's id of its latest attempt."""
    deadline = time.monotonic() + LATE_SECONDS
    while True:
        if (record := get(target, run_id)) and is_on(record, cluster):
            return record
        found = [each for each in listed(target, cluster) if run_id in _ids_in_ray(each)]
        if len(clusters := sorted({each["spec"]["cluster"] for each in found})) > 1:
            names = ", ".join(clusters)
            raise InvalidInput(
                f"Several clusters have had a job {run_id}. Give --cluster: {names}."
            )
        if found:
            return found[-1]
        if time.monotonic() >= deadline:
            where = f"Cluster {cluster}" if cluster else f"Namespace {target.namespace}"
            raise NotFound(
                f"{where} has no record of a run {run_id}. `rayhelm jobs` lists those that it has."
            )
        time.sleep(_POLL_SECONDS)


def ask_to_stop(target: Target, name: str, user: str, uid: str | None = None) -> Json:
    """With a `uid`, a later run of the same name is left alone."""
    with explained(target):
        change = {
            "metadata": {"annotations": {run_marks.STOP: user}} | ({"uid": uid} if uid else {})
        }
        return target.kube.patch(RAYRUNS, target.namespace, name, change)


def _ids_in_ray(record: Json) -> list[str]:
    return [id_of(record), *(each.id for each in news_of(record).attempts[-1:])]
