"""A `ray.io/v1` RayJob or RayCronJob, for KubeRay 1.7."""

import json
import math
import re
import shlex

from rayhelm.api.jobs import Job
from rayhelm.api.merge import Json, without_nulls
from rayhelm.api.model import DEFAULT_IMAGE
from rayhelm.api.quantity import parse_quantity, scalar_text
from rayhelm.convert.draft import Draft, JobDraft
from rayhelm.convert.kuberay_script import CARRIED, CLUSTER_SELECTOR, MOST
from rayhelm.convert.submitter_shell import expansions, survives_the_submitter
from rayhelm.convert.writers.yaml_text import yaml_text
from rayhelm.validation.source import read_documents

_FOLDER = "/mnt/job"
_LONGEST_NAMES = {"RayJob": 47, "RayCronJob": 36}
_KEY = re.compile(r"(?!\.\.)[-\w.]{1,253}", re.ASCII)
_EXPRESSED = {
    *("entrypoint", "cluster", "runtimeEnv", "files", "filesFrom", "entrypointResources"),
    *("metadata", "retries", "timeoutMinutes", "priority", "suspend"),
    *("schedule", "timeZone", "concurrencyPolicy", "keepRuns"),
}


def runs_only_jobs(draft: Draft) -> bool:
    """Tell whether a cluster would sleep between its jobs, as a RayJob's own is gone between."""
    cluster = draft.resolved()
    has_minimum = any(worker.min_workers for worker in cluster.workers.values())
    is_kept_awake = cluster.serve or cluster.spec.schedules or has_minimum
    return bool(cluster.spec.sleep_after_minutes) and not is_kept_awake


def write_kuberay_job(
    job: JobDraft, clusters: dict[str, Json], namespace: str | None
) -> list[Json]:
    """`clusters` holds KubeRay's RayClusters by name. A ConfigMap of files comes first."""
    model = Job.model_validate(job.entry)
    cluster = clusters[job.cluster.name] if job.cluster else None
    namespace = cluster["metadata"].get("namespace") if cluster else namespace or job.namespace
    metadata: Json = {"name": job.name, "namespace": namespace}
    spec = _what_runs(model) | _limits(job, model)
    files: list[Json] = []
    sources: list[Json] = [{"name": model.files_from}] if model.files_from else []
    if model.files:
        config_map, source = _own_files(model.files, metadata | {"name": f"{job.name}-files"})
        files, sources = [config_map], [*sources, source]
    spec |= _submission(job, model, sources, cluster) | _where(job, model, cluster)
    kind = "RayCronJob" if model.schedule else "RayJob"
    if len(job.name) > _LONGEST_NAMES[kind]:
        message = f"KubeRay will refuse this name: shorten it to {_LONGEST_NAMES[kind]} characters."
        job.entry.report.note(message, job.place)
    for key in job.entry.keys() - _EXPRESSED:
        job.entry.note(key, "Not carried: KubeRay has no such setting.")
    carried = _carried(job, model)
    if cluster and job.owns_cluster:
        # No RayCluster is written that could hold them.
        carried |= json.loads(cluster["metadata"].get("annotations", {}).get(CARRIED, "{}"))
        metadata["labels"] = cluster["metadata"].get("labels")
    if carried:
        metadata["annotations"] = {CARRIED: json.dumps(carried)}
    if model.schedule:
        job.entry.note(
            "schedule", "KubeRay's operator needs its feature gate RayCronJob turned on."
        )
        spec = {"schedule": model.schedule, "timeZone": model.time_zone, "jobTemplate": spec}
    spec |= {"suspend": True} if model.suspend else {}
    return [*files, {"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec}]


def _own_files(files: dict[str, str], metadata: Json) -> tuple[Json, Json]:
    """Their ConfigMap, and how a volume names it. A key cannot hold a folder."""
    source = {"name": metadata["name"]}
    if not all(map(_KEY.fullmatch, files)):
        source["items"] = [{"key": f"file-{n}", "path": path} for n, path in enumerate(files)]
        files = {f"file-{n}": text for n, text in enumerate(files.values())}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files}, source


def _what_runs(model: Job) -> Json:
    env = model.runtime_env or {}
    if isinstance(env, str):
        env = next((each.data for each in read_documents(env.encode(), "runtimeEnv")), {})
    if isinstance(variables := env.get("env_vars"), dict):
        texts = {name: scalar_text(each) for name, each in without_nulls(variables).items()}
        env = {**env, "env_vars": texts}
    if model.files or model.files_from:
        env = {**env, "working_dir": _FOLDER}
    amounts = {name: parse_quantity(text) for name, text in model.entrypoint_resources.items()}
    numbers = {name: float(n) if n % 1 else int(n) for name, n in amounts.items() if n}
    custom = {name: n for name, n in numbers.items() if name not in ("CPU", "GPU", "memory")}
    return {
        "entrypoint": model.entrypoint,
        "runtimeEnvYAML": yaml_text([env]) if env else None,
        "entrypointNumCpus": numbers.get("CPU"),
        "entrypointNumGpus": numbers.get("GPU"),
        "entrypointResources": json.dumps(custom) if custom else None,
        "metadata": model.metadata or None,
    }


def _limits(job: JobDraft, model: Job) -> Json:
    limits: Json = {"backoffLimit": min(model.retries, MOST) or None}
    if model.timeout_minutes:
        limits["activeDeadlineSeconds"] = _seconds(model.timeout_minutes)
        if model.retries:
            job.entry.note("timeoutMinutes", "KubeRay applies it to each attempt, not to all.")
    return limits


def _submission(job: JobDraft, model: Job, sources: list[Json], cluster: Json | None) -> Json:
    """HTTPMode passes no shell, but only a submitter's pod can upload files."""
    expanded = [key for key in ("runtimeEnv", "metadata") if expansions(str(job.entry.get(key)))]
    if not sources:
        is_plain = survives_the_submitter(model.entrypoint) and not expanded
        return {} if is_plain else {"submissionMode": "HTTPMode"}
    for key in expanded:
        message = "KubeRay's submitter will expand each `$` and backquote in this, in its own pod."
        job.entry.note(key, f"{message} Set such a value in the job's code instead.")
    maps = [{"configMap": each} for each in sources]
    head = cluster["spec"]["headGroupSpec"]["template"]["spec"] if cluster else {}
    submitter = {
        "name": "ray-job-submitter",
        "image": head["containers"][0]["image"] if head else DEFAULT_IMAGE,
        "volumeMounts": [{"name": "files", "mountPath": _FOLDER}],
    }
    pod = {
        "restartPolicy": "Never",
        "imagePullSecrets": head.get("imagePullSecrets"),
        "containers": [submitter],
        "volumes": [
            {"name": "files"} | ({"projected": {"sources": maps}} if maps[1:] else maps[0])
        ],
    }
    return {"entrypoint": _past_the_submitter(job, model), "submitterPodTemplate": {"spec": pod}}


def _past_the_submitter(job: JobDraft, model: Job) -> str:
    if survives_the_submitter(model.entrypoint):
        return model.entrypoint
    if survives_the_submitter(wrapped := f"sh -c {shlex.quote(model.entrypoint.strip())}"):
        job.entry.note("entrypoint", "It is now under `sh -c`, to pass the submitter's own shell.")
        return wrapped
    message = "KubeRay's submitter will read this in its own shell. Move it into a script."
    job.entry.note("entrypoint", message)
    return model.entrypoint


def _where(job: JobDraft, model: Job, cluster: Json | None) -> Json:
    if cluster is None:
        return {"clusterSelector": {CLUSTER_SELECTOR: model.cluster}}
    needs_own = [
        *(["retries"] if model.retries else []),
        *(["suspend"] if model.suspend and not model.schedule else []),
    ]
    if not (needs_own or job.owns_cluster):
        if job.cluster and "serve" in job.cluster.values:
            message = (
                "KubeRay makes up the name of a RayService's cluster: correct clusterSelector."
            )
            job.entry.report.note(message, job.place)
        return {"clusterSelector": {CLUSTER_SELECTOR: cluster["metadata"]["name"]}}
    for key in () if job.owns_cluster else needs_own:
        message = "KubeRay allows this only on a job's own cluster, so each run gets a copy."
        job.entry.note(key, message)
    minutes = job.cluster.values.get("sleepAfterMinutes") if job.cluster else None
    return {
        "shutdownAfterJobFinishes": bool(minutes or needs_own or model.schedule) or None,
        "ttlSecondsAfterFinished": _seconds(minutes) if minutes and job.owns_cluster else None,
        "rayClusterSpec": cluster["spec"],
    }


def _seconds(minutes: float) -> int:
    return max(math.ceil(min(round(60 * minutes, 6), MOST)), 1)


def _carried(job: JobDraft, model: Job) -> Json:
    entry = job.entry
    carried: Json = {}
    if memory := model.entrypoint_resources.get("memory"):
        carried["memory"] = memory
        entry["entrypointResources"].note("memory", "KubeRay reserves no memory for an entrypoint.")
    if model.priority:
        carried["priority"] = model.priority
        entry.note("priority", "KubeRay has no queue: a cluster starts every job that it is sent.")
    if model.schedule and model.concurrency_policy != "Allow":
        carried["concurrencyPolicy"] = model.concurrency_policy
        entry.note("schedule", "KubeRay starts a run even while the last one goes on.")
    if model.schedule and model.keep_runs is not None:
        entry.note("keepRuns", "KubeRay keeps every run.")
        carried["keepRuns"] = model.keep_runs
    return carried
