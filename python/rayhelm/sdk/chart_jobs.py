"""Starts and stops the Kubernetes Job of an entry in `jobs`."""

import json
import secrets

from rayhelm.api import labels
from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube import JOBS, Json, Kind, label
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.output import Output
from rayhelm.jobs.stoppers import stop_and_wait
from rayhelm.sdk import runs
from rayhelm.sdk.survey import Survey
from rayhelm.sdk.target import Target

CRON_JOBS = Kind("batch/v1", "CronJob", "cronjobs")
_POLICY = ("completionMode", "completions", "backoffLimitPerIndex", "podFailurePolicy")


def start(target: Target, entry: str, cluster: str | None, user: str) -> Json:
    """Makes a Job like the entry's own, which goes when that goes."""
    source = _source(target, entry, cluster)
    name = source["metadata"]["name"]
    if source["kind"] == CRON_JOBS.name:
        spec = source["spec"]["jobTemplate"]["spec"]
        owner = CRON_JOBS.reference(source) | {"controller": True}  # so that keepRuns counts it
    else:
        owner = JOBS.reference(source)
        name = name.rpartition("-")[0]
        kept = (*_POLICY, "activeDeadlineSeconds")
        spec = {key: value for key, value in source["spec"].items() if key in kept}
        spec["template"] = json.loads(source["metadata"]["annotations"][names.POD_TEMPLATE])
    metadata = {
        "name": f"{name}-{secrets.token_hex(3)}",
        "namespace": target.namespace,
        "labels": source["metadata"]["labels"],
        "annotations": {names.STARTED_BY: user},
        "ownerReferences": [owner],
    }
    return target.kube.create(JOBS, JOBS.manifest(metadata, spec))


def _source(target: Target, entry: str, cluster: str | None) -> Json:
    sources = [
        each
        for kind in (CRON_JOBS, JOBS)
        for each in target.kube.list(kind, target.namespace, names.JOB_LABEL)
        if not each["metadata"].get("ownerReferences")
        and cluster in (None, label(each, names.CLUSTER_LABEL))
    ]
    found = [each for each in sources if label(each, names.JOB_LABEL) == entry]
    if not found:
        known = ", ".join(sorted({label(each, names.JOB_LABEL) for each in sources}))
        fix = f"It has: {known}." if known else "Add it under `jobs`, or name another with -n."
        raise UserError(f"Namespace {target.namespace} has no job {entry}. {fix}")
    if len({label(each, labels.RELEASE) for each in found}) > 1:
        clusters = ", ".join(label(each, names.CLUSTER_LABEL) for each in found)
        raise UserError(f"Several releases have a job {entry}. Give its cluster: {clusters}.")
    return max(found, key=lambda each: each["metadata"]["creationTimestamp"])


def stop(target: Target, job: Json, output: Output, patience_seconds: float) -> None:
    """Stops its attempt in Ray, which its pod does not retry. Without one, the Job must go."""
    name = job["metadata"]["name"]
    survey = Survey(target, label(job, names.CLUSTER_LABEL), output, patience_seconds)
    for _, link, found in survey.ask(Dashboard.jobs):
        for attempt in runs.attempts_of(job, found):
            if not attempt.is_over:
                stop_and_wait(link, attempt.id, patience_seconds)
                return
    done = withdraw(target, job)
    if survey.doubts:
        raise UserError(
            f"{name} may still run in Ray. {survey.doubts[0].why}\nThe Job is {done}, so its pod "
            "leaves a timer that stops the attempt, if it can reach the head. Check `rayhelm jobs`."
        )
    output.say(f"No attempt of {name} runs in Ray, so the Job is {done}.")


def withdraw(target: Target, job: Json) -> str:
    """Keeps the Job from beginning an attempt, and says how."""
    name = job["metadata"]["name"]
    if job["metadata"].get("ownerReferences"):
        target.kube.delete(JOBS, target.namespace, name, job["metadata"]["uid"])
        return "deleted"
    # The next upgrade would make a deleted one again.
    target.kube.patch(JOBS, target.namespace, name, {"spec": {"suspend": True}})
    return "suspended"
