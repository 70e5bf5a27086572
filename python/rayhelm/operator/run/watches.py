"""The little that is kept of the objects which make up a queue. Each is filed under its cluster."""

import operator
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.run import RunStatus
from rayhelm.api.status import ClusterStatus
from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import (
    CRON_JOBS,
    JOBS,
    PODS,
    RAYCLUSTERS,
    RAYRUNS,
    Json,
    annotations,
    job_end,
    label,
)
from rayhelm.operator.run.decide.seen import ClusterView, Job, Run
from rayhelm.operator.run.spec import read_run_spec
from rayhelm.operator.runtime.informer import Watch
from rayhelm.state.faults import is_evicted_for_a_taint, is_unheard

Status = TypeVar("Status", bound=BaseModel)
_UNREADABLE = RunStatus(state="Failed", reason="Unreadable", message="Its status was overwritten.")
_KEPT_NOTES = (marks.STARTED_BY, marks.INPUT, marks.RECORD)


class JobPod(NamedTuple):
    name: str
    uid: str
    job_uid: str
    news: str
    is_stranded: bool
    """It is deleted, and its node will not say that it has ended."""
    finalizers: Sequence[str]


class JobTemplate(NamedTuple):
    """The CronJob of a one-off that is not part of its release."""

    name: str
    uid: str
    job_name: str
    is_suspended: bool


def cluster_of(key: str) -> str:
    return key.partition("/")[2]


def _key(obj: Json, cluster: str) -> str:
    metadata = obj["metadata"]
    return "" if "deletionTimestamp" in metadata else f"{metadata['namespace']}/{cluster}"


def read_run(resource: Json) -> Run:
    metadata = resource["metadata"]
    notes = {k: v for k, v in metadata.get("annotations", {}).items() if k.startswith(labels.GROUP)}
    # Of a manifest, Kubernetes knows only the program that applied it.
    writers = (each for each in metadata.get("managedFields", []) if "subresource" not in each)
    writer = None if marks.RAY_JOB in notes else next((x.get("manager") for x in writers), None)
    status = _read_status(RunStatus, resource.get("status", {})) or _UNREADABLE
    return Run(
        metadata["name"],
        metadata["uid"],
        metadata["resourceVersion"],
        metadata["generation"],
        seconds_of(metadata["creationTimestamp"]) or 0,
        notes,
        status.by or notes.get(marks.STARTED_BY) or writer,
        *read_run_spec(resource["spec"]),
        status,
    )


def _queue_of_run(run: Json) -> str:
    return "" if label(run, marks.FINISHED) else _key(run, run["spec"]["cluster"])


def _read_job(job: Json) -> Job:
    metadata, spec = job["metadata"], job["spec"]
    notes, is_owned = annotations(job), bool(metadata.get("ownerReferences"))
    is_one_off = marks.SUSPENDED_IN_VALUES in notes or (
        marks.POD_TEMPLATE in notes and not is_owned
    )
    starter = {marks.STARTED_BY: "release" if is_one_off else "schedule"}
    return Job(
        name=metadata["name"],
        uid=metadata["uid"],
        created=seconds_of(metadata["creationTimestamp"]) or 0,
        labels={key: value for key in (marks.JOB, labels.RELEASE) if (value := label(job, key))},
        notes=starter | {key: notes[key] for key in _KEPT_NOTES if key in notes},
        is_one_off=is_one_off,
        is_suspended=bool(spec.get("suspend")),
        suspended_in_values=notes.get(marks.SUSPENDED_IN_VALUES),
        config_maps=_config_maps(job),
        end=job_end(job),
    )


def _config_maps(job: Json) -> dict[str, str]:
    volumes = job["spec"]["template"]["spec"].get("volumes", [])
    return {each["name"]: each["configMap"]["name"] for each in volumes if "configMap" in each}


def _queue_of_job(job: Json) -> str:
    cluster = label(job, marks.CLUSTER)
    return _key(job, cluster) if cluster and "job" in _config_maps(job) else ""


def read_job_template(cron_job: Json) -> JobTemplate:
    metadata = cron_job["metadata"]
    job_name = metadata.get("annotations", {}).get(marks.MAKES_JOB, "")
    is_suspended = bool(cron_job["spec"]["jobTemplate"]["spec"].get("suspend"))
    return JobTemplate(metadata["name"], metadata["uid"], job_name, is_suspended)


def _queue_of_job_template(cron_job: Json) -> str:
    cluster = label(cron_job, marks.CLUSTER)
    return _key(cron_job, cluster) if cluster and read_job_template(cron_job).job_name else ""


def _read_job_pod(pod: Json) -> JobPod:
    metadata, job_uid = pod["metadata"], label(pod, marks.JOB_UID)
    news = metadata.get("annotations", {}).get(marks.POD_NEWS, "")
    conditions = {each["type"]: each for each in pod.get("status", {}).get("conditions", [])}
    is_for_its_node = is_evicted_for_a_taint(conditions) or is_unheard(conditions)
    is_stranded = "deletionTimestamp" in metadata and is_for_its_node
    finalizers = tuple(metadata.get("finalizers", ()))
    return JobPod(metadata["name"], metadata["uid"], job_uid, news, is_stranded, finalizers)


def _queue_of_job_pod(pod: Json) -> str:
    has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    is_leaving = "deletionTimestamp" in pod["metadata"] and not _read_job_pod(pod).is_stranded
    queue = f"{pod['metadata']['namespace']}/{label(pod, marks.CLUSTER)}"
    return "" if has_ended or is_leaving else queue


def _read_cluster(cluster: Json) -> ClusterView:
    metadata = cluster["metadata"]
    status = (
        _read_status(ClusterStatus, {**cluster.get("status", {}), "bill": None}) or ClusterStatus()
    )
    ready, minimum = status.condition("Ready"), status.condition("MinWorkersReady")
    trouble: str | None = ready.message if ready else "No operator has started it yet."
    # A cluster with an invalid spec goes on with its last good one.
    if ready and status.head.ready and ready.reason in ("HeadReady", "InvalidSpec"):
        is_current = status.observed_generation == metadata["generation"]
        trouble = None if is_current else "Its new spec is being applied."
    short_since = None
    if ready and minimum and minimum.reason == "WorkersStarting":
        short_since = max(ready.last_transition_time, minimum.last_transition_time)
    return ClusterView(
        name=metadata["name"],
        uid=metadata["uid"],
        generation=metadata["generation"],
        release=label(cluster, labels.RELEASE) or None,
        head=status.head.pod,
        trouble=trouble,
        head_is_outdated=any(each.pod == status.head.pod for each in status.outdated),
        waker=status.sleep.waker if status.sleep else None,
        short_since=short_since,
        is_growing=bool(status.workers.starting),
        waiting=tuple(each.model_copy(update={"count": 0}) for each in status.waiting),
        prices={each.name: each.cost for each in status.pod_types},
        submitted_jobs=status.submitted_jobs or 0,
        head_failure=status.head.last_failure,
    )


def _read_status(model: type[Status], status: Json) -> Status | None:
    """One that somebody else has written must not break the watch of all."""
    try:
        return model.model_validate(status)
    except ValidationError:
        return None


def _queue_of_cluster(cluster: Json) -> str:
    return _key(cluster, label(cluster, labels.SERVICE) or cluster["metadata"]["name"])


# Finished runs are left out, so that history costs no memory.
RUNS = Watch(RAYRUNS, f"!{marks.FINISHED}", read_run, _queue_of_run, needs_loop=lambda _: True)
CHART_JOBS = Watch(
    JOBS, marks.JOB, _read_job, _queue_of_job, operator.ne, lambda x: not (x.end and x.record)
)
JOB_TEMPLATES = Watch(
    CRON_JOBS, marks.JOB, read_job_template, _queue_of_job_template, operator.ne, lambda _: True
)
JOB_PODS = Watch(PODS, marks.CLUSTER, _read_job_pod, _queue_of_job_pod, operator.ne)
CLUSTERS = Watch(
    RAYCLUSTERS, "", _read_cluster, _queue_of_cluster, operator.ne, lambda x: x.submitted_jobs > 0
)
