"""An entry of `jobs` in a release's values."""

from typing import Literal

from rayhelm.api.fields import Count, Text
from rayhelm.api.run import RunSettings


class Job(RunSettings):
    cluster: Text | None = None
    """The cluster of this release that runs it. Optional where there is only one."""
    files: dict[str, Text] = {}
    """The text of files, by path. They are the job's working directory."""
    files_from: Text | None = None
    """A ConfigMap of yours whose keys are files of the working directory."""
    schedule: Text | None = None
    """A cron schedule, such as `0 2 * * *`. Without one the job runs once, and again when its
    entry changes."""
    time_zone: str | None = None
    """The schedule's time zone, such as `Europe/Berlin`. By default the Kubernetes control plane's,
    usually UTC."""
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Forbid"
    """When a scheduled run is due and the last still goes on: run both, hold back the new one, or
    stop the old one."""
    suspend: bool = False
    """Start no run. A job without a schedule is also stopped if it is running."""
    wait: bool | None = None
    """Whether the Job of an entry without a schedule is part of the release, so that tools can wait
    for it. Otherwise the operator makes it. By default it is, except under Flux."""
    keep_runs: Count | None = None
    """How many succeeded runs of a schedule are kept with their logs, and how many failed ones."""
    reattach_seconds: Count | None = None
    """Accepted and ignored: a run does not depend on its pod."""
