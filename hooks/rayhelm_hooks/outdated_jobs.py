"""Makes way for a one-off's Job with another pod. Argo CD would try to change it, and be refused.

The run goes on meanwhile, and the next Job of that name takes it over or shows its result.
"""

from collections.abc import Iterator, Mapping

from rayhelm.api import run_marks as marks
from rayhelm.api.run import FINAL_STATES
from rayhelm.clients.kube import JOBS, RAYRUNS, Json, Kube, annotations, job_end


def remove_outdated_jobs(kube: Kube, wanted: Mapping[str, str]) -> Iterator[str]:
    """`wanted` has each Job's digest, or "" if the operator is to make it. Yields what it did."""
    for job in kube.list(JOBS, kube.namespace, marks.JOB) if wanted else ():
        name = job["metadata"]["name"]
        if name not in wanted or _digest(job) == wanted[name]:
            continue
        if _release_run(kube, job) and _delete(kube, job):
            yield f"Removed the Job {name}, which gets another pod. Its run is not affected."
        else:
            yield f"Kept the outdated Job {name}, whose run has no record yet. Sync again."


def _digest(job: Json) -> str | None:
    if marks.SUSPENDED_IN_VALUES in annotations(job):
        return ""
    return annotations(job["spec"]["template"]).get(marks.POD_DIGEST)


def _release_run(kube: Kube, job: Json) -> bool:
    """Returns whether the record can do without this Job. Otherwise the entry would run again."""
    if not (name := annotations(job).get(marks.RECORD)):
        # Only a Job of chart 0.2.0, which has no digest, can have begun without one.
        return _digest(job) is not None
    if not (record := kube.get(RAYRUNS, kube.namespace, name)):
        return False
    if record.get("status", {}).get("state") in FINAL_STATES:
        return True
    # How a Job of chart 0.2.0 has ended is known only from that Job.
    if job_end(job):
        return False
    mark = {"annotations": {marks.REPLACED_JOB: job["metadata"]["uid"]}}
    kube.patch(RAYRUNS, kube.namespace, name, {"metadata": mark})
    return True


def _delete(kube: Kube, job: Json) -> bool:
    name, version = job["metadata"]["name"], job["metadata"]["resourceVersion"]
    return kube.delete(JOBS, kube.namespace, name, resource_version=version)
