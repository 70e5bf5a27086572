"""A `RayRun`: one run of one entrypoint, from its place in the queue to its result."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rayhelm.api.fields import Amount, Count, Integer, Model, Quantity, StatusModel, Text
from rayhelm.api.status import Condition

State = Literal["Pending", "Running", "Suspended", "Succeeded", "Failed", "Stopped", "TimedOut"]
FINAL_STATES: tuple[State, ...] = ("Succeeded", "Failed", "Stopped", "TimedOut")
LOG_BYTES = 32 * 2**10
SUSPENDED = "Suspended"
# The reasons of a run in the queue.
QUEUED, AWAITING_HEAD = "Queued", "AwaitingHead"
JOB_DELETED = "JobDeleted"


class RunSettings(Model):
    """The keys that a RayRun and an entry of `jobs` write alike."""

    entrypoint: Annotated[Text, Field(min_length=1)]
    """The shell command that Ray runs, such as `python train.py --epochs 3`."""
    runtime_env: dict[str, Any] | str | None = None
    """Ray's runtime environment (`pip`, `env_vars`, `working_dir` and so on), as a map or as YAML
    text."""
    entrypoint_resources: dict[str, Quantity] = {}
    """What the entrypoint itself reserves: `CPU`, `GPU`, `memory` as a quantity, or a custom Ray
    resource. With none it runs on the head."""
    metadata: dict[str, Text] = {}
    """Text that Ray keeps with the job and shows in its dashboard."""
    retries: Count = 0
    """How many more attempts follow a failure or a lost head."""
    timeout_minutes: Annotated[Amount, Field(gt=0)] | None = None
    """Stop a run after this long, counting its waits and all its attempts. No limit by default."""
    priority: Integer = 0
    """A run with a higher one leaves the queue first. It stops no other run."""


class RunSpec(RunSettings):
    cluster: Annotated[str, Field(min_length=1)]
    """The RayCluster or RayService of this namespace that runs it."""
    suspend: bool = False
    """Stop it and keep it out of the queue. Once resumed it begins again, which costs no retry."""


class Attempt(StatusModel):
    """One job in Ray."""

    id: str
    """Ray's id. A later head may give the same to another job."""
    cluster: str
    """The RayCluster, which for a RayService is one of its own."""
    head: str
    """The pod that was sent it."""
    session: str = ""
    """Of that head. The attempt's tasks can run only on pods of the same."""
    sent: str
    accepted: bool = False
    """Ray has shown it."""
    started: str | None = None
    ended: str | None = None
    pod: str | None = None
    """Where the entrypoint runs."""
    exit_code: int | None = None
    """Only where the entrypoint ended by itself."""
    reason: str | None = None
    """Why it ended, or is being stopped."""
    message: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.session, self.id


class StorageAccess(StatusModel):
    """Enough to read a cluster's `storage` once the cluster has gone."""

    root: str
    """The URL, or where the claim is mounted."""
    pod: dict[str, Any]
    """The head's image, identity and references to credentials."""


class RunStatus(StatusModel):
    observed_generation: int = -1
    state: State | None = None
    reason: str | None = None
    """One word for `message`."""
    message: str | None = None
    """What the run waits for, or why it ended."""
    place: int | None = None
    """In its cluster's queue, from 1. Far back it is brought up to date less often."""
    serial: int | None = None
    """Rises with the order in which runs were created."""
    by: str | None = None
    """Who asked for it. It is a note, not proof."""
    queued: str | None = None
    """When it was created, or last resumed."""
    started: str | None = None
    """When its entrypoint first began."""
    ended: str | None = None
    exit_code: int | None = None
    """The entrypoint's own, 124 after a timeout, 130 after a stop, and otherwise 1."""
    tries: int = 0
    """Its attempts, but for those that a suspension ended."""
    attempts: list[Attempt] = []
    """The last twenty, oldest first."""
    earlier_attempts: int | None = None
    """How many more came before those."""
    cost: float | None = None
    """Its share of the workers that it used."""
    cost_by_day: dict[str, float] | None = None
    """By the date in UTC."""
    log: str | None = None
    """The last 32 KiB that its latest attempt printed, without the values of Secrets."""
    storage: StorageAccess | None = None
    """Where the whole log of its latest attempt is."""
    conditions: list[Condition] = []
    """`Reconciling` until it ends, unless it is suspended. Then `Finished`, with either `Complete`
    or both `Failed` and `Stalled`."""

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def was_withdrawn(self) -> bool:
        """Its Job was deleted before any attempt, so a one-off that comes back still runs."""
        return self.reason == JOB_DELETED and not self.attempts

    @property
    def open_attempt(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts and not self.attempts[-1].ended else None

    @property
    def last_number(self) -> int:
        """That of the latest attempt. They count from 1."""
        return (self.earlier_attempts or 0) + len(self.attempts)


def queue_order(priority: int, serial: int) -> tuple[int, int]:
    return -priority, serial
