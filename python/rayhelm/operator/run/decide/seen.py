"""All that one decision about a queue is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rayhelm.api import run_marks as marks
from rayhelm.api.cluster import Cluster
from rayhelm.api.quantity import parse_quantity
from rayhelm.api.run import RunSpec, RunStatus, StorageAccess
from rayhelm.api.status import Failure, Waiting
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.clients.gcs.state import RayNode, RayState
from rayhelm.state.pod import Pod


class Why(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True)
class Run:
    name: str
    uid: str
    version: str
    generation: int
    created: float
    notes: Mapping[str, str]
    by: str | None
    spec: RunSpec
    invalid: str
    """What is wrong with the spec, of which only the cluster is then known."""
    status: RunStatus

    @property
    def marker(self) -> str:
        """What its attempts have in their metadata."""
        return self.notes.get(marks.OF_JOB, self.uid)

    @property
    def job_uid(self) -> str | None:
        return marks.job_uid(self.notes)

    @property
    def is_changing_jobs(self) -> bool:
        return self.notes.get(marks.REPLACED_JOB, "") == self.job_uid

    @property
    def is_record_only(self) -> bool:
        return marks.RAY_JOB in self.notes

    @cached_property
    def resources(self) -> dict[str, float]:
        asked = self.spec.entrypoint_resources.items()
        return {name: amount for name, text in asked if (amount := float(parse_quantity(text)))}

    def owns(self, job: RayJob) -> bool:
        return job.metadata.get(marks.RUN_UID) == (None if self.is_record_only else self.marker)


@dataclass(frozen=True)
class Job:
    """One of the chart's."""

    name: str
    uid: str
    created: float
    labels: Mapping[str, str]
    notes: Mapping[str, str]
    is_one_off: bool
    is_suspended: bool
    suspended_in_values: str | None
    """Only of one that the operator has made."""
    config_maps: Mapping[str, str]
    """By the name of their volume."""
    end: Mapping[str, str] | None
    """Its final condition."""

    @property
    def record(self) -> str | None:
        return self.notes.get(marks.RECORD)


@dataclass(frozen=True)
class ClusterView:
    """What a RayCluster's status means for runs."""

    name: str
    uid: str
    generation: int
    release: str | None
    head: str | None
    trouble: str | None
    """Why it takes no job now."""
    head_is_outdated: bool
    waker: str | None
    short_since: str | None
    """Since when it has had a head, and lacked workers of its minimum that have not failed."""
    is_growing: bool
    waiting: tuple[Waiting, ...]
    prices: Mapping[str, float]
    submitted_jobs: int
    head_failure: Failure | None


class DriverMemory(NamedTuple):
    """In bytes, of an entrypoint's processes."""

    now: int
    peak: int
    seconds: float
    """For how long it has run."""


@dataclass(frozen=True)
class HeadMemory:
    """As the head's supervisor reports it."""

    limit: int
    used: int
    drivers: Mapping[str, DriverMemory]
    """Also the last ones that have ended."""
    last_kill: float
    """When the kernel last killed a process there."""


@dataclass(frozen=True)
class Reading:
    """What one head has said."""

    head: Pod
    asked: float
    jobs: Mapping[str, RayJob]
    state: RayState
    memory: HeadMemory | None = None
    """None from a head that does not report it."""
    memory_asked: float = 0
    users: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """For each node, its working processes by job."""

    @cached_property
    def nodes(self) -> Mapping[str, RayNode]:
        return {node.node_id: node for node in self.state.nodes}

    @cached_property
    def head_node(self) -> str | None:
        return next((node.node_id for node in self.state.nodes if node.is_head), None)

    @cached_property
    def unfinished(self) -> list[RayJob]:
        return [job for job in self.jobs.values() if not job.is_over]

    @cached_property
    def latest_by_marker(self) -> Mapping[str | None, RayJob]:
        in_order = sorted(self.jobs.values(), key=lambda job: job.submitted)
        return {job.metadata.get(marks.RUN_UID): job for job in in_order}


@dataclass(frozen=True)
class Member:
    """The queue's RayCluster, or one of its RayService's."""

    view: ClusterView
    cluster: Cluster | None
    ray: Reading | None
    storage: StorageAccess | None = None
    """That of its running head."""


@dataclass(frozen=True)
class Delivery:
    """What came of the last try to send a run."""

    retry_at: float = 0
    unsent: frozenset[tuple[str, str]] = frozenset()
    """The keys of attempts that may be in its record, and have certainly not reached Ray."""
    obstacle: Why | None = None
    is_hopeless: bool = False


@dataclass(frozen=True)
class Seen:
    now: float
    name: str
    """The cluster's, as runs name it."""
    runs: Sequence[Run]
    jobs: Mapping[str, Job]
    """By uid."""
    members: Mapping[str, Member]
    entrance: Member | None
    """The one that takes new work."""
    refusal: str | None = None
    """Why the last job could not be sent there, for as long as no other is to be tried."""
    deliveries: Mapping[str, Delivery] = field(default_factory=dict)
    just_sent: frozenset[tuple[str, str]] = frozenset()
    """The keys of attempts that Ray may have, though no reading shows them yet."""
    logs: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By an attempt's session and id."""
    pods_beside: Mapping[str, Sequence[Pod]] = field(default_factory=dict)
    """A cluster's pods, by the head of the attempt for which the last decision asked."""
    job_results: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """What the last pod of an ended Job wrote, by the Job's uid."""

    def job_of(self, run: Run) -> Job | None:
        return self.jobs.get(run.job_uid or "")

    def is_between_jobs(self, run: Run) -> bool:
        return run.is_changing_jobs and not self.job_of(run)

    def delivery_of(self, run: Run) -> Delivery:
        return self.deliveries.get(run.uid) or _UNTRIED

    def is_suspended(self, run: Run) -> bool:
        if self.is_between_jobs(run) and run.status.state == "Suspended":
            return True
        job = self.job_of(run)
        return not run.is_record_only and (run.spec.suspend or bool(job and job.is_suspended))

    def reading_of(self, cluster: str, session: str) -> Reading | None:
        ray = self.members[cluster].ray if cluster in self.members else None
        return ray if ray and ray.head.session == session else None

    @property
    def readings(self) -> list[tuple[Member, Reading]]:
        return [(member, member.ray) for member in self.members.values() if member.ray]

    @cached_property
    def series(self) -> Mapping[str, Sequence[Run]]:
        """The unfinished runs of each entry of `jobs`."""
        found: dict[str, list[Run]] = {}
        for run in self.runs:
            if (series := run.notes.get(marks.SERIES)) and not run.status.is_final:
                found.setdefault(series, []).append(run)
        return found


_UNTRIED = Delivery()
