"""KubeRay's RayJob and RayCronJob, all but their cluster."""

import base64

from rayhelm.convert.draft import JobDraft, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import CARRIED, CLUSTER_SELECTOR, OVERWRITE
from rayhelm.convert.kueue import FOR_WORKERS
from rayhelm.convert.readers.kuberay_carried import CarriedJob, take_carried
from rayhelm.convert.readers.kuberay_submitter import read_submitter
from rayhelm.convert.readers.map_text import take_map

JOB_KINDS = ("RayJob", "RayCronJob")
_DEFAULTS = {
    "backoffLimit": 0,
    "suspend": False,
    "submissionMode": "K8sJobMode",
    "managedBy": "ray.io/kuberay-operator",
}
_NO_PLACE = "Not carried: a job in values has no place for it."
_NOT_CARRIED = {
    "submissionMode": "Left out: the operator submits it, and a Kubernetes Job shows its log.",
    "submitterConfig": "Left out: a lost pod is replaced, and costs no retry.",
    "submitterPodTemplate": (
        "Not carried: rayhelm's operator submits the job. Variables for the entrypoint go in "
        "`runtimeEnv.env_vars`."
    ),
    "jobId": "Not carried: each attempt gets an id of its own.",
    "preRunningDeadlineSeconds": "Not carried: `timeoutMinutes` limits the wait and run together.",
    "managedBy": "Not carried: the job runs where the release is installed.",
}


def job_spec(manifest: Fields, kind: str) -> Fields:
    spec = manifest.section("spec")
    return spec.section("jobTemplate") if kind == "RayCronJob" else spec


def read_kuberay_job(manifest: Fields, kind: str, metadata: Fields) -> JobDraft | None:
    """Take the job's keys, and its labels and annotations out of `metadata`."""
    spec, entry = job_spec(manifest, kind), manifest.blank()
    annotations, for_cluster = metadata.section("annotations"), metadata.blank()
    if has_own_cluster := "rayClusterSpec" in spec and not spec.get("clusterSelector"):
        annotations.clone().move(CARRIED, for_cluster)
        # KubeRay copies a RayJob's annotations to its cluster, but not a RayCronJob's to its jobs.
        if kind == "RayJob":
            annotations.move(OVERWRITE, for_cluster)
    carried = take_carried(metadata, CarriedJob)
    is_queued = any(key.startswith("kueue.x-k8s.io/") for key in metadata.section("labels"))
    queueing = metadata.blank()
    if has_own_cluster:
        metadata.section("labels").move_all(FOR_WORKERS, queueing)
    metadata.drop_all(("labels", "annotations"), _NO_PLACE)
    if queueing:
        metadata["labels"] = queueing
    if for_cluster:
        metadata["annotations"] = for_cluster
    variables = read_submitter(spec)
    if not (entrypoint := spec.take_text("entrypoint").strip()):
        message = "It has no entrypoint, so it makes no job. `rayhelm run` submits one by hand."
        spec.report.note(message, spec.place)
        spec.drop_all((key for key in spec if key != "rayClusterSpec"), message)
        return None
    entry.put("entrypoint", entrypoint, spec.place_of("entrypoint"))
    spec.omit_defaults(_DEFAULTS)
    _read_runtime_env(spec, entry)
    for variable, value in variables.items():
        entry.made("runtimeEnv", "env_vars").setdefault(variable, value)
    _read_uploaded_files(spec, entry)
    _read_resources(spec, entry, carried)
    spec.move("metadata", entry)
    _read_limits(spec, entry)
    carried.move("priority", entry)
    if kind == "RayCronJob":
        _read_schedule(manifest.section("spec"), entry, carried)
        spec.drop("suspend", "Not carried: `suspend` holds the schedule, not each of its runs.")
    elif queueing:
        spec.drop("suspend", "Left out: it is how Kueue held the job back.")
    elif "suspend" in spec:
        if is_queued:
            spec.note("suspend", "Kueue will not lift this. Remove it to let the job run.")
        spec.move("suspend", entry)
    for key, why in _NOT_CARRIED.items():
        spec.drop(key, why)
    name = metadata.get("name") or manifest.section("metadata").take_text("generateName")
    job = JobDraft(name.rstrip("-") or "job", entry, metadata.place_of("name"))
    selector = spec.section("clusterSelector")
    if selected := selector.take_text(CLUSTER_SELECTOR):
        entry.put("cluster", selected, selector.place_of(CLUSTER_SELECTOR))
    elif selector or "rayClusterSpec" not in spec:
        message = f"The {kind} names no cluster."
        fix = f"Give it a rayClusterSpec, or a clusterSelector with the key {CLUSTER_SELECTOR}."
        spec.report.refuse("missing-key", spec.place_of("clusterSelector"), message, fix)
    return job


def _read_runtime_env(spec: Fields, entry: Fields) -> None:
    # Before KubeRay 1.0 it was JSON in base64.
    for key, decode in (("runtimeEnv", base64.b64decode), ("runtimeEnvYAML", str.encode)):
        if env := take_map(spec, key, decode):
            entry.drop("runtimeEnv", "Left out: runtimeEnvYAML wins over it.")
            entry.put("runtimeEnv", env, spec.place_of(key))


def _read_uploaded_files(spec: Fields, entry: Fields) -> None:
    """KubeRay's submitter uploads a folder of its own pod, which is often a whole ConfigMap."""
    env = entry.section("runtimeEnv")
    pod = spec.clone().section("submitterPodTemplate", "spec")
    volumes = {str(volume.get("name")): volume for volume in pod.sections("volumes")}
    for mount in ray_container(pod).sections("volumeMounts"):
        source = volumes.get(str(mount.get("name")), pod.blank()).section("configMap")
        is_whole = source.keys() == {"name"} and "subPath" not in mount
        if is_whole and str(env.get("working_dir")).rstrip("/") == mount.get("mountPath"):
            del env["working_dir"]
            source.move("name", entry, "filesFrom")
            return


def _read_resources(spec: Fields, entry: Fields, carried: Fields) -> None:
    resources = Fields(spec.report, spec.place_of("entrypointResources"))
    for key, name in (("entrypointNumCpus", "CPU"), ("entrypointNumGpus", "GPU")):
        spec.omit_defaults({key: 0})
        spec.move(key, resources, name)
    carried.move("memory", resources)
    for name, amount in (take_map(spec, "entrypointResources") or {}).items():
        resources.put(name, amount, resources.place)
    if resources:
        entry["entrypointResources"] = resources


def _read_limits(spec: Fields, entry: Fields) -> None:
    if retries := spec.take_count("backoffLimit"):
        entry.put("retries", retries, spec.place_of("backoffLimit"))
        spec.note("backoffLimit", "A retry now runs on the same cluster, not on a new one.")
    if (seconds := spec.take_count("activeDeadlineSeconds")) is not None:
        entry.put("timeoutMinutes", seconds / 60, spec.place_of("activeDeadlineSeconds"))
        if retries:
            spec.note("activeDeadlineSeconds", "It now limits all attempts together, not each.")


def _read_schedule(spec: Fields, entry: Fields, carried: Fields) -> None:
    if not spec.get("schedule"):
        spec.report.refuse("missing-key", spec.place, "The RayCronJob has no schedule.", "Add one.")
    spec.omit_defaults({"suspend": False})
    spec.move_all(("schedule", "timeZone", "suspend"), entry)
    carried.move_all(("keepRuns", "concurrencyPolicy"), entry)
    if "concurrencyPolicy" not in entry:
        entry["concurrencyPolicy"] = "Allow"
        message = "Runs may overlap, as in KubeRay. Remove `concurrencyPolicy` to forbid that."
        spec.note("schedule", message)
