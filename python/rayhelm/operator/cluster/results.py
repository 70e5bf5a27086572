"""What came of the steps that were applied since the last decision."""

from dataclasses import dataclass, field
from typing import Literal

from rayhelm.operator.cluster.removal.candidate import Removal
from rayhelm.operator.shared.writes import Settled
from rayhelm.state.faults import Fault

Purpose = Literal["head", "worker", "image check", "dry run", "waker", "guard"]


@dataclass(frozen=True)
class Creation:
    purpose: Purpose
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
class Results:
    creations: list[Creation] = field(default_factory=list)
    removals: list[RemovalAttempt] = field(default_factory=list)
    unpatched: list[str] = field(default_factory=list)
    settled: Settled = field(default_factory=dict)
    upkeep_error: tuple[Fault, bool] | None = None
    """Why the Secret or the Service was not written, and whether that is transient."""
    notices: list[tuple[str, str]] = field(default_factory=list)
    """The reason and the message of Events that no decision depends on."""
    has_new_room: bool = False
    """The claim was made or grown, so a head that failed on the last one deserves a new try."""
    raylet_error: str = ""
    """Why a worker could not be asked what it owns."""

    def created(self, *purposes: Purpose) -> list[Creation]:
        """The refusals come last. Pods that were refused together are one."""
        tried = [each for each in self.creations if each.purpose in purposes]
        refusals = {(each.purpose, each.type_name): each for each in tried if each.fault}
        return [*(each for each in tried if not each.fault), *refusals.values()]
