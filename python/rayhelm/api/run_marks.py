"""The labels, annotations and keys by which a run is known, in Kubernetes and in Ray."""

from collections.abc import Mapping

from rayhelm.api.labels import GROUP

# Labels on the chart's Jobs, CronJobs and their pods: the key under `jobs`, and the cluster.
# The operator puts the second on every RayRun, and the first on that of a Job.
JOB = f"{GROUP}/job"
CLUSTER = f"{GROUP}/job-cluster"
# Kubernetes puts this one on a Job's pods.
JOB_UID = "batch.kubernetes.io/controller-uid"
# Labels on a RayRun that has ended: when, in seconds since the epoch, and its cluster's `history`.
FINISHED = f"{GROUP}/finished"
KEEP_DAYS = f"{GROUP}/keep-days"
KEEP_RUNS = f"{GROUP}/keep-runs"

# Annotations that users put on a RayRun, or on the Job for which the operator makes one.
STARTED_BY = f"{GROUP}/started-by"
STOP = f"{GROUP}/stop"  # With who asked for it.
INPUT = f"{GROUP}/input"  # The Secret with its variables and its folder. The run or Job owns it.
# That Secret owns a cluster too, and so stays for this many seconds after the run's end.
OWN_CLUSTER = f"{GROUP}/own-cluster"
# "SECONDS COUNT". The run is stopped when this has not changed for so long.
HEARTBEAT = f"{GROUP}/heartbeat"

# Annotations that the operator puts on a RayRun.
OF_JOB = f"{GROUP}/of-job"  # The Job's uid.
NEXT_JOB = f"{GROUP}/next-job"  # The uid of the Job that has taken that one's place.
SERIES = f"{GROUP}/series"  # What all Jobs of one entry are named after.
CONCURRENCY = f"{GROUP}/concurrency-policy"
DIGEST = f"{GROUP}/digest"  # Of a job without a schedule.
ONE_OFF = f"{GROUP}/one-off"  # It alone says that the entry has run, so only its log ever goes.
RAY_JOB = f"{GROUP}/ray-job"  # The id of a job that somebody else submitted. It is never sent.
# And by the preflight: the uid of its Job, which is deleted only to come back with another pod.
REPLACED_JOB = f"{GROUP}/replaced-job"

# On the suspended CronJob of an entry with `wait: false`: the name of the one Job to make of it.
MAKES_JOB = f"{GROUP}/makes-job"
# On that Job: what the CronJob last said of `suspend`.
SUSPENDED_IN_VALUES = f"{GROUP}/suspended-in-values"
# In the pod of a one-off that is part of its release: a digest of all that a Job cannot change.
POD_DIGEST = f"{GROUP}/pod-digest"

# Annotations on a Job: the chart's copy of its first pod, and the name of its RayRun.
POD_TEMPLATE = f"{GROUP}/pod-template"
RECORD = f"{GROUP}/run"
# On a Job's pod, which has no credentials: its RayRun's `uid`, `name` and `status`, as JSON.
POD_NEWS = f"{GROUP}/run-status"
CONTAINER = "job"

# In the input Secret: variables as a JSON object, and the working directory.
VARIABLES_KEY, FOLDER_KEY = "variables.json", "folder.zip"
# And keys of the runtime environment that may hold credentials, as a JSON object.
RUNTIME_ENV_KEY = "runtime-env.json"

# In Ray's metadata of an attempt.
USER = "rayhelm/user"
RUN = "rayhelm/run"
RUN_UID = "rayhelm/run-uid"  # Its Job's, or else its RayRun's.
ATTEMPT = "rayhelm/attempt"
HAS_RETRIES = "rayhelm/has-retries"  # Its pod ends it on finding itself cut off.
RUN_BEGAN = "rayhelm/run-began"
# In that of a job that is no run, and exists only to stop or to block another.
STOPS = "rayhelm/stops"


def job_uid(annotations: Mapping[str, str]) -> str | None:
    """Of the Job that a RayRun now belongs to."""
    return annotations.get(NEXT_JOB) or annotations.get(OF_JOB)


def input_name(run: str) -> str:
    return f"{run}-input"
