"""`RayCluster.status`: the operator writes it; `rayhelm status`, Helm and Argo CD read it."""

from typing import Literal

from pydantic import Field

from rayhelm.api.bill import Bill
from rayhelm.api.fields import StatusModel as StatusModel
from rayhelm.api.packages import Packages

Phase = Literal["Updating", "Running", "Sleeping", "Suspended", "Error"]
WORKERS_FAILING = "WorkersFailing"
LONGEST_MESSAGE = 1500
AUTHENTICATED = "Authenticated"


class Condition(StatusModel):
    type: str
    """`Ready`: Ray can be reached, or is suspended as asked. `Reconciling`: the head is on its way.
    `Stalled`: it will not come without a change. `UpToDate`: no pod is outdated.
    `MinWorkersReady`: each type has its minimum; the reason `WorkersFailing` says that waiting
    will not mend it. `Authenticated`: only there, and false, where Ray ignores the token."""
    status: Literal["True", "False"]
    reason: str
    message: str = ""
    last_transition_time: str


class Failure(StatusModel):
    time: str
    pod_type: str
    pod: str | None = None
    reason: str
    message: str


class HeadStatus(StatusModel):
    pod: str | None = None
    ready: bool = False
    last_failure: Failure | None = None


class WorkerCounts(StatusModel):
    ready: int = 0
    starting: int = 0
    draining: int = 0
    outdated: int = 0
    min_workers: int = 0
    max_workers: int = 0


class PodTypeStatus(WorkerCounts):
    name: str
    cost: float = 0
    """Of one pod."""
    hosts: int | None = None
    """The pods in each of its groups, if it has groups."""
    unavailable: str | None = None
    """Why none can be launched now."""
    held_back: str | None = None
    """Which change to it waits for the next head."""


class Waiting(StatusModel):
    demand: str
    count: int
    reason: Literal["Starting", "Queued", "Held", "Infeasible"]
    """Pods are on their way; they wait for admission; a limit or an unavailable type holds it; no
    type can ever hold it."""
    message: str


class Queued(StatusModel):
    name: str
    """A pod's, or a group's."""
    pod_type: str
    pods: int
    queue: str
    """Kueue's LocalQueue, or else the scheduling gate."""
    since: str


class Outdated(StatusModel):
    pod: str
    waiting_for: str


class Kept(StatusModel):
    pod: str
    reason: str


class OutOfMemory(StatusModel):
    pod: str
    kills: int
    message: str


class Sleep(StatusModel):
    kept_awake_by: str | None = None
    """The first thing found that keeps it from sleeping."""
    waker: str | None = None
    """The pod that takes connections in the head's place. One that sends anything wakes it."""


class TlsStatus(StatusModel):
    expires: str
    renewal: str | None = None
    """Why the certificates are to be made anew, which takes a new head."""


class Ports(StatusModel):
    """Where the running head listens."""

    gcs: int = 6379
    client: int = 10001
    dashboard: int = 8265


class ClusterStatus(StatusModel):
    observed_generation: int = -1
    phase: Phase | None = None
    conditions: list[Condition] = []
    autoscaler_retries: int = 0
    """How often the head was replaced after a fault. The name is Ray 1.x's."""
    head: HeadStatus = Field(default_factory=HeadStatus)
    sleep: Sleep | None = None
    """With `sleepAfterMinutes`."""
    ports: Ports | None = None
    ray_version: str | None = None
    python_version: str | None = None
    packages: Packages | None = None
    """With `packages`."""
    tls: TlsStatus | None = None
    """With `tls`."""
    workers: WorkerCounts = Field(default_factory=WorkerCounts)
    cost: float = 0
    """Of all workers that exist now."""
    bill: Bill | None = None
    """What all pods have cost in 31 days. `rayhelm cost` reads it."""
    pod_types: list[PodTypeStatus] = []
    waiting: list[Waiting] = []
    """The first ten kinds of demand that wait."""
    queued: list[Queued] | None = None
    """The ten pods or groups that have waited longest for admission. They count as starting."""
    outdated: list[Outdated] = []
    """The first ten pods that wait to be replaced or removed."""
    kept: list[Kept] = []
    """The first ten idle workers that stay because they own live objects or actors."""
    out_of_memory: list[OutOfMemory] | None = None
    """The ten pods that have lost the most processes for lack of memory, and still run."""
    submitted_jobs: int | None = None
    """How many jobs this head has been sent, by anybody."""
    last_failure: Failure | None = None
    """The latest failure of the head or of a worker."""

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == kind), None)

    @property
    def failing_minimum(self) -> str | None:
        """Why a minimum of workers is not met, if it is because they keep failing."""
        found = self.condition("MinWorkersReady")
        return found.message if found and found.reason == WORKERS_FAILING else None
