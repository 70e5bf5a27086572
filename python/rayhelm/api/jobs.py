"""An entry of `jobs` in a release's values."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rayhelm.api.fields import Amount, Count, Model, Quantity, Text


class Job(Model):
    entrypoint: Annotated[Text, Field(min_length=1)]
    """The shell command that Ray runs, such as `python train.py --epochs 3`."""
    cluster: Text | None = None
    """The cluster of this release that runs it. Optional where there is only one."""
    runtime_env: dict[str, Any] | str | None = None
    """Ray's runtime environment (`pip`, `env_vars`, `working_dir` and so on), as a map or as YAML
    text."""
    files: dict[str, Text] = {}
    """The text of files, by name. They are the job's working directory."""
    files_from: Text | None = None
    """A ConfigMap of yours whose keys are files of the working directory."""
    entrypoint_resources: dict[str, Quantity] = {}
    """What the entrypoint itself reserves: `CPU`, `GPU`, `memory` as a quantity, or a custom Ray
    resource. With none it runs on the head."""
    metadata: dict[str, Text] = {}
    """Text that Ray keeps with the job and shows in its dashboard."""
    retries: Count = 0
    """How many more attempts follow a failure or a lost head."""
    timeout_minutes: Annotated[Amount, Field(gt=0)] | None = None
    """Stop a run after this long, counting its waits and all its attempts. No limit by default."""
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
    keep_runs: Count | None = None
    """How many succeeded runs of a schedule are kept with their logs, and how many failed ones."""
    reattach_seconds: Count = 120
    """How long a job goes on in Ray after its pod was told to end, beyond Kubernetes' own delay
    before the next pod. A deleted or suspended Job is stopped only then."""
