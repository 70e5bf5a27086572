"""What `diff` says. With its keys in camelCase, this is also its JSON."""

from typing import Literal

from pydantic import ConfigDict

from rayhelm.api.fields import StatusModel

Scalar = str | int | float | bool
Action = Literal["Create", "Change", "Replace", "Delete", "Keep", "Unknown"]
"""`Replace` deletes a RayCluster for a RayService of its name, or the reverse.

`Unknown` is for what the user may not read.
"""
Effect = Literal["Replace", "Remove", "Patch"]
When = Literal["AtOnce", "WhenIdle", "WhenClusterIdle", "AfterRollout"]
Outcome = Literal["Runs", "HasRun", "GoesOn", "Suspended", "Scheduled", "Removed", "Unknown"]


class KeyChange(StatusModel):
    path: str
    change: Literal["Added", "Changed", "Removed"]
    old: Scalar | None = None
    """Like `new`, only for a key that cannot hold a secret."""
    new: Scalar | None = None


class PodChange(StatusModel):
    """Pods of one type and role that meet the same fate."""

    role: Literal["head", "worker"]
    pod_type: str
    effect: Effect
    when: When
    reason: str
    pods: list[str]


class Work(StatusModel):
    what: str
    run: str | None = None
    """Its RayRun, if it has one."""
    timeout_minutes: float | None = None


class Rollout(StatusModel):
    strategy: Literal["InPlace", "NewCluster"]
    cluster: str | None = None
    """The RayCluster that is to serve, if it exists already."""
    surge_percent: int
    canary_percent: int | None = None
    """The share at which the version would be held."""
    has_gap: bool = False
    """A lone replica would end before its successor starts."""
    deadline_minutes: float
    drain_seconds: int


class ClusterDiff(StatusModel):
    model_config = ConfigDict(frozen=False)

    name: str
    kind: str
    action: Action
    keys: list[KeyChange] = []
    pods: list[PodChange] = []
    pods_checked: bool = True
    """False without the right to list pods."""
    held_back: dict[str, str] = {}
    """By worker type, why it gets its change only with the next head."""
    image_check: bool = False
    """A small pod tries the next head's image and packages first."""
    packages: Literal["Build", "Reinstall"] | None = None
    rollout: Rollout | None = None
    work: list[Work] = []
    """What runs there now. Only looked up where pods would go."""
    busy: dict[str, int] = {}
    """How many pods of each type have work, by the status."""
    deadline_minutes: float | None = None
    """The longest that a pod waits for its work. None is no limit."""
    max_unavailable: str | None = None
    notes: list[str] = []

    @property
    def leaving(self) -> list[PodChange]:
        return [each for each in self.pods if each.effect != "Patch"]


class JobDiff(StatusModel):
    name: str
    """Its key under `jobs`."""
    action: Action
    outcome: Outcome
    job: str | None = None
    """The name of a one-off's Job, and of its record."""
    state: str | None = None
    """What that record says."""
    keys: list[KeyChange] = []
    stops: list[str] = []
    """The runs of this entry that the upgrade ends."""


class Diff(StatusModel):
    release: str
    namespace: str
    is_installed: bool
    """Some cluster or job of the release exists."""
    refused: bool
    """The preflight would stop the upgrade. All else then says what it has prevented."""
    clusters: list[ClusterDiff]
    jobs: list[JobDiff]
    not_checked: list[str]
