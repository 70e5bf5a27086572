"""A namespace's runs: the chart's Jobs, and whatever else its clusters were sent."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from rayhelm.api.times import seconds_of
from rayhelm.clients.dashboard import Dashboard, RayJob
from rayhelm.clients.kube import JOBS, PODS, Json, label
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.sdk.reach import DashboardLink
from rayhelm.sdk.survey import Survey
from rayhelm.sdk.target import Target

_JOB_NAME = "batch.kubernetes.io/job-name"


@dataclass(frozen=True)
class Run:
    id: str
    job: str | None
    """Its key under `jobs`."""
    cluster: str
    state: str
    started: float
    ended: float | None
    attempts: int | None
    exit_code: int | None
    by: str | None

    @property
    def seconds(self) -> int:
        return max(round((self.ended or time.time()) - self.started), 0)


def list_runs(survey: Survey) -> list[Run]:
    kube, namespace = survey.target.kube, survey.target.namespace
    jobs = kube.list(JOBS, namespace, names.JOB_LABEL)
    pods = _oldest_first(kube.list(PODS, namespace, names.JOB_LABEL))
    in_ray = [(name, job) for name, _, found in survey.ask(Dashboard.jobs) for job in found]
    records = [job for _, job in in_ray]
    in_doubt = {each.cluster for each in survey.doubts}
    runs = [
        run_of_job(
            job,
            [pod for pod in pods if label(pod, _JOB_NAME) == job["metadata"]["name"]],
            attempts_of(job, records),
            in_doubt=label(job, names.CLUSTER_LABEL) in in_doubt,
        )
        for job in jobs
        if survey.only in (None, label(job, names.CLUSTER_LABEL))
    ]
    uids = {job["metadata"]["uid"] for job in jobs}
    stopped = {(name, x.metadata.get(names.STOPS)) for name, x in in_ray if x.id.endswith("-stop")}
    runs += (
        run_in_ray(name, job, (name, job.id) in stopped)
        for name, job in in_ray
        if names.STOPS not in job.metadata and job.metadata.get(names.RUN_UID) not in uids
    )
    return sorted(runs, key=lambda run: run.started)


@contextmanager
def find_in_ray(survey: Survey, run_id: str) -> Iterator[tuple[DashboardLink, RayJob]]:
    for _, link, found in survey.ask(lambda dashboard: dashboard.job(run_id)):
        if found and found.id == run_id:  # Ray also takes a driver's id for its job's
            yield link, found
            return
    if survey.unasked:
        whys = (each.why for each in survey.unasked)
        raise UserError("\n".join([f"Cannot tell what has become of {run_id}.", *whys]))
    raise UserError(
        f"Namespace {survey.target.namespace} has no record of a run {run_id}. `rayhelm jobs` "
        "lists those that it has. A head forgets its runs when it sleeps or is replaced."
    )


def find_job(target: Target, run_id: str) -> Json | None:
    """Ray's ids may hold characters that no name in Kubernetes can, so this asks for a list."""
    jobs = target.kube.list(JOBS, target.namespace, names.JOB_LABEL)
    return next((job for job in jobs if job["metadata"]["name"] == run_id), None)


def pods_of(target: Target, job: Json) -> list[Json]:
    selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
    return _oldest_first(target.kube.list(PODS, target.namespace, selector))


def attempts_of(job: Json, in_ray: list[RayJob]) -> list[RayJob]:
    own = [each for each in in_ray if each.metadata.get(names.RUN_UID) == job["metadata"]["uid"]]
    return sorted(own, key=lambda each: each.submitted)


def end_of(job: Json) -> Json | None:
    """The Job's final condition."""
    conditions = job.get("status", {}).get("conditions", [])
    final = (each for each in conditions if each["type"] in ("Complete", "Failed"))
    return next((each for each in final if each["status"] == "True"), None)


def container_state(pod: Json) -> Json:
    statuses = pod["status"].get("containerStatuses", [])
    return next((each["state"] for each in statuses if each["name"] == names.CONTAINER), {})


def run_of_job(job: Json, pods: list[Json], attempts: list[RayJob], in_doubt: bool = False) -> Run:
    """`in_doubt` where a head that may have its attempts could not be asked."""
    is_unknown = in_doubt and not attempts
    metadata, end = job["metadata"], end_of(job)
    report = _report(pods[-1]) if pods and end else {}
    if end is None:
        running = attempts and attempts[-1].status == "RUNNING"
        in_ray = "Unknown" if is_unknown else "Running" if running else "Pending"
        state = "Suspended" if job["spec"].get("suspend") else in_ray
    elif end["type"] == "Complete":
        state, report = "Succeeded", {**report, "exitCode": 0}
    else:
        timed_out = end.get("reason") == "DeadlineExceeded"
        state = report.get("state", "TimedOut" if timed_out else "Failed")
    seen = int(attempts[-1].metadata[names.ATTEMPT]) if attempts else 0
    started = job.get("status", {}).get("startTime", metadata["creationTimestamp"])
    usual_starter = "schedule" if metadata.get("ownerReferences") else "release"
    return Run(
        id=metadata["name"],
        job=label(job, names.JOB_LABEL),
        cluster=label(job, names.CLUSTER_LABEL),
        state=state,
        started=seconds_of(started) or 0,
        ended=seconds_of(end["lastTransitionTime"]) if end else None,
        attempts=report.get("attempts", None if is_unknown else seen),
        exit_code=report.get("exitCode"),
        by=metadata.get("annotations", {}).get(names.STARTED_BY, usual_starter),
    )


def run_in_ray(cluster: str, job: RayJob, was_stopped: bool) -> Run:
    stopped = was_stopped and job.is_over and job.exit_code is None
    return Run(
        id=job.id,
        job=None,
        cluster=cluster,
        state="Stopped" if stopped else job.status.capitalize(),
        started=job.submitted,
        ended=job.ended,
        attempts=1,
        exit_code=job.shell_code,
        by=job.metadata.get(names.USER),
    )


def _report(pod: Json) -> Json:
    """What the pod wrote as it ended. After a crash Kubernetes puts the log's end there."""
    with suppress(KeyError, ValueError, TypeError):
        return dict(json.loads(container_state(pod)["terminated"]["message"]))
    return {}


def _oldest_first(objects: list[Json]) -> list[Json]:
    return sorted(objects, key=lambda each: each["metadata"]["creationTimestamp"])
