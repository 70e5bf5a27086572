"""Starts an entry of the values' `jobs` now, as a Kubernetes Job."""

import json
import os

from rayhelm.api import labels, run_marks
from rayhelm.clients.kube import CRON_JOBS, JOBS, RAYRUNS, SECRETS, Json, annotations, label
from rayhelm.errors import InvalidInput, NotFound
from rayhelm.sdk import records, rights
from rayhelm.sdk.creation import create, create_or_get
from rayhelm.sdk.inputs import Inputs, secret_name
from rayhelm.sdk.target import Target

# What Kubernetes adds to a Job's spec for that Job alone, and what would keep a copy from running.
_NOT_COPIED = ("selector", "manualSelector", "suspend")


def start(
    target: Target, entry: str, cluster: str | None, name: str | None, inputs: Inputs
) -> Json:
    """Makes a Job like the entry's own, which goes when that goes. One of that name is reused."""
    source = _source(target, entry, cluster)
    stem = source["metadata"]["name"]
    if source["kind"] == CRON_JOBS.name:
        spec = source["spec"]["jobTemplate"]["spec"]
        owner = CRON_JOBS.reference(source) | {"controller": True}  # so that keepRuns counts it
    else:
        owner, stem = JOBS.reference(source), stem.rpartition("-")[0]
        template = json.loads(source["metadata"]["annotations"][run_marks.POD_TEMPLATE])
        spec = source["spec"] | {"template": template}
    spec = {key: value for key, value in spec.items() if key not in _NOT_COPIED}
    name = name or f"{stem}-{os.urandom(3).hex()}"
    notes = {run_marks.STARTED_BY: target.user()}
    rights.require(target, "watch", RAYRUNS)
    records.require_kind(target)
    if inputs:
        rights.require(target, "create", SECRETS)
        notes[run_marks.INPUT] = secret_name(name)
    metadata = {
        "name": name,
        "namespace": target.namespace,
        "labels": source["metadata"]["labels"],
        "annotations": notes,
        "ownerReferences": [owner],
    }
    job = create_or_get(target, JOBS, JOBS.manifest(metadata, spec))
    if label(job, run_marks.JOB) != entry:
        raise InvalidInput(f"The Job {name} exists, and is no run of {entry}. Give another --name.")
    secret = annotations(job).get(run_marks.INPUT)
    if inputs and secret and not job.get("status", {}).get("conditions"):
        create(target, SECRETS, inputs.secret(secret, target.namespace, JOBS.reference(job)))
    return job


def _source(target: Target, entry: str, cluster: str | None) -> Json:
    sources = [
        each
        for kind in (CRON_JOBS, JOBS)
        for each in target.kube.list(kind, target.namespace, run_marks.JOB)
        if not each["metadata"].get("ownerReferences")
        and cluster in (None, label(each, run_marks.CLUSTER))
    ]
    found = [each for each in sources if label(each, run_marks.JOB) == entry]
    if not found:
        known = ", ".join(sorted({label(each, run_marks.JOB) for each in sources}))
        fix = f"It has: {known}." if known else "Add it under `jobs`, or name another with -n."
        raise NotFound(f"Namespace {target.namespace} has no job {entry}. {fix}")
    if len({label(each, labels.RELEASE) for each in found}) > 1:
        clusters = ", ".join(label(each, run_marks.CLUSTER) for each in found)
        raise InvalidInput(f"Several releases have a job {entry}. Give its cluster: {clusters}.")
    return max(found, key=records.created)
