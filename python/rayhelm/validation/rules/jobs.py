"""The entries of `jobs`."""

from collections.abc import Iterator, Mapping

from rayhelm.api.cluster import Cluster
from rayhelm.api.jobs import Job
from rayhelm.api.keys import Keys, value_at
from rayhelm.api.release import Values
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.parsing import Parsed
from rayhelm.validation.rules import entrypoint, files, runtime_env, syntax, times

Clusters = Mapping[str, Cluster | None]
"""Each cluster of the release, or None for one that has errors."""

_NEED_A_SCHEDULE = ("timeZone", "concurrencyPolicy", "keepRuns")


def check(parsed: Parsed[Values], clusters: Clusters) -> Iterator[Finding]:
    for name, job in parsed.model.jobs.items():
        keys: Keys = ("jobs", name)
        lost = {each[2] for each in parsed.dropped if each[:2] == keys and each[2:]}
        yield from syntax.DNS_LABEL.check(keys, "a job's name", name)
        if not job.entrypoint.strip():
            message = "The entrypoint is blank."
            yield error("bad-value", (*keys, "entrypoint"), message, "Write the command to run.")
        if "cluster" not in lost:
            yield from _cluster(keys, job, parsed.model, clusters)
        if "schedule" not in lost:
            yield from _schedule(keys, job, parsed)
        if job.reattach_seconds is not None:
            message = "reattachSeconds has no effect: a run does not depend on its pod."
            yield warning("ignored-key", (*keys, "reattachSeconds"), message, "Remove it.")
        yield from files.check(keys, job.files, job.files_from)
        yield from runtime_env.check((*keys, "runtimeEnv"), job)
        cluster = clusters.get(job.cluster or next(iter(clusters), ""))
        is_known = job.cluster or (len(clusters) == 1 and "cluster" not in lost)
        known = cluster if is_known else None
        yield from entrypoint.check((*keys, "entrypointResources"), job.entrypoint_resources, known)


def _cluster(keys: Keys, job: Job, values: Values, clusters: Clusters) -> Iterator[Finding]:
    keys, names = (*keys, "cluster"), ", ".join(clusters)
    if not clusters:
        message = "With operatorOnly the release has no cluster to run the job."
        yield error("unknown-cluster", keys, message, "Move the job to its cluster's values.")
    elif job.cluster is None and len(clusters) > 1:
        message = "The release has several clusters, so the job must name its own."
        yield error("missing-key", keys, message, f"Set cluster to one of: {names}.")
    elif job.cluster is not None and job.cluster not in clusters:
        message = f"The release has no cluster named {quoted(job.cluster)}."
        fix = (
            f"Name one of: {names}."
            if values.clusters
            else f"Leave the key out: the only cluster is named after the release, {names}."
        )
        elsewhere = "A job for another release's cluster goes in that release's values."
        yield error("unknown-cluster", keys, message, f"{fix} {elsewhere}")


def _schedule(keys: Keys, job: Job, parsed: Parsed[Values]) -> Iterator[Finding]:
    if job.schedule:
        yield from times.check_schedule((*keys, "schedule"), job.schedule)
        if job.time_zone:
            yield from times.check_time_zone((*keys, "timeZone"), job.time_zone)
        if job.wait is not None:
            message = "wait has no effect with a schedule: no release waits for a CronJob."
            yield warning("ignored-key", (*keys, "wait"), message, "Remove it.")
        return
    for key in _NEED_A_SCHEDULE:
        if value_at(parsed.data, (*keys, key)) is not None:
            message = f"{key} has no effect without a schedule: the job runs once, at the install."
            yield warning("ignored-key", (*keys, key), message, "Add a schedule, or remove it.")
