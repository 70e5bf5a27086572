"""What came of the steps that were applied since the last decision."""

from dataclasses import dataclass, field
from typing import Literal

from rayhelm.api.merge import Json
from rayhelm.operator.cluster.decide.steps import Removal
from rayhelm.operator.shared.pod import Fault

UNKNOWN_OWNINGS = "an unknown number of objects and actors (its raylet does not answer)"


@dataclass(frozen=True)
class Creation:
    purpose: Literal["head", "worker", "image check", "rehearsal", "waker"]
    type_name: str
    template_hash: str
    pod_name: str = ""
    why: str = ""
    fault: Fault | None = None


@dataclass(frozen=True)
class RemovalAttempt:
    removal: Removal
    is_deleted: bool = False
    is_drained: bool = False
    is_refused: bool = False
    """Ray or we found it in use, so it is certain to run on."""
    owns: str = ""
    """The live objects and actors for which it stays."""
    fault: Fault | None = None
    """Why the API server did not delete it."""


@dataclass
class Outcome:
    creations: list[Creation] = field(default_factory=list)
    removals: list[RemovalAttempt] = field(default_factory=list)
    unannotated: list[str] = field(default_factory=list)
    """Pods that could not be patched."""
    service: tuple[Json, str] | None = None
    """The Service that was wanted, and the version that writing it gave."""
    upkeep_error: tuple[Fault, bool] | None = None
    """Why the Secret or the Service was not written, and whether that is transient."""
    notices: list[tuple[str, str]] = field(default_factory=list)
    """The reason and the message of Events that no decision depends on."""
    raylet_error: str = ""
    """Why a worker could not be asked what it owns."""
