"""What marks a job, in Kubernetes and in Ray."""

# On the chart's Jobs and CronJobs: the key under `jobs`, and the cluster.
JOB_LABEL = "cluster.ray.io/job"
CLUSTER_LABEL = "cluster.ray.io/job-cluster"
# Annotations on Jobs.
POD_TEMPLATE = "cluster.ray.io/pod-template"
STARTED_BY = "cluster.ray.io/started-by"
CONTAINER = "job"

# In Ray's metadata of an attempt.
USER = "rayhelm/user"
NEEDS = "rayhelm/needs"  # what the entrypoint reserves, which Ray's record does not tell
RUN = "rayhelm/run"
RUN_UID = "rayhelm/run-uid"
RUN_BEGAN = "rayhelm/run-began"
ATTEMPT = "rayhelm/attempt"
DEFINITION = "rayhelm/definition"
# In that of a job that exists to stop an attempt.
STOPS = "rayhelm/stops"
DELAY = "rayhelm/delay"
EARLIER_PODS = "rayhelm/earlier-pods"
