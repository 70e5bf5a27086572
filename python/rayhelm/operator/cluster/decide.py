"""What to do about one cluster, given what was seen of it. No I/O and no clock.

Each part takes what it reads and returns what it wants. It changes only its own memory.
"""

import copy
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from rayhelm.api.status import OutOfMemory
from rayhelm.operator.cluster.desertion import DesertionMemory, deserted_for
from rayhelm.operator.cluster.head.lifecycle import HeadMemory, decide_head
from rayhelm.operator.cluster.head.replacement import ReplacementMemory, decide_replacement
from rayhelm.operator.cluster.head.trial import TrialMemory
from rayhelm.operator.cluster.health import Failure, Health, diagnose
from rayhelm.operator.cluster.machines.loss import to_declare_dead
from rayhelm.operator.cluster.machines.protection import ProtectionMemory, decide_protection
from rayhelm.operator.cluster.machines.successors import with_successors
from rayhelm.operator.cluster.out_of_memory import find_kills
from rayhelm.operator.cluster.outdated import Clock, find_outdated
from rayhelm.operator.cluster.patch import Patch
from rayhelm.operator.cluster.patches import decide_patches
from rayhelm.operator.cluster.per_pod import PerPod
from rayhelm.operator.cluster.removal import reasons
from rayhelm.operator.cluster.removal.arbiter import arbitrate, extend
from rayhelm.operator.cluster.removal.candidate import Verdict
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.operator.cluster.retries import Retry, learn_retries
from rayhelm.operator.cluster.scale_up.downsizing import DownsizingMemory
from rayhelm.operator.cluster.scale_up.planning import PlanMemory, decide_need
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep.entrance import EntranceMemory, decide_entrance
from rayhelm.operator.cluster.upkeep import Upkeep, UpkeepMemory, decide_upkeep
from rayhelm.operator.cluster.workers import WorkersMemory, WorkerSorter
from rayhelm.state.pod import Pod


@dataclass(frozen=True)
class Memory:
    """Timers and back-offs. Losing them in a restart only makes something wait or retry again."""

    retries: PerPod[Retry] = field(default_factory=lambda: PerPod(Retry()))
    admissions: dict[str, float | None] = field(default_factory=dict)
    entrance: EntranceMemory = field(default_factory=EntranceMemory)
    upkeep: UpkeepMemory = field(default_factory=UpkeepMemory)
    head: HeadMemory = field(default_factory=HeadMemory)
    workers: WorkersMemory = field(default_factory=WorkersMemory)
    clocks: PerPod[Clock] = field(default_factory=lambda: PerPod(Clock()))
    replacement: ReplacementMemory = field(default_factory=ReplacementMemory)
    trial: TrialMemory = field(default_factory=TrialMemory)
    owed: dict[str, str] = field(default_factory=dict)
    plan: PlanMemory = field(default_factory=PlanMemory)
    downsizing: DownsizingMemory = field(default_factory=DownsizingMemory)
    protection: ProtectionMemory = field(default_factory=ProtectionMemory)
    desertion: DesertionMemory = field(default_factory=DesertionMemory)
    kills_told: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Decision(Facts):
    health: Health
    upkeep: Upkeep
    verdict: Verdict
    must_go: Set[str]
    """Those of the verdict's pods that go whatever the demand is."""
    patches: Sequence[Patch]
    guarded: Sequence[Pod]
    """Those beside which to launch a guard."""
    dead: Sequence[Pod]
    """Those whose death Ray is to be told of."""
    failures: Sequence[Failure]
    out_of_memory: Sequence[OutOfMemory]


def decide(seen: Seen, last: Memory) -> tuple[Decision, Memory]:
    """Return the next steps, and what the next decision should remember."""
    memory = Memory(**{name: _copied(part) for name, part in vars(last).items()})
    retries, failures = memory.retries, learn_retries(seen, memory.retries)
    health = diagnose(seen, memory.admissions)

    entrance = decide_entrance(seen, health, last.replacement.since, memory.entrance)
    upkeep = decide_upkeep(seen, entrance, memory.upkeep)
    head = decide_head(seen, health, retries, entrance, upkeep, memory.head)
    handover, probes = last.plan.handover, last.downsizing.probes
    sorter = WorkerSorter(seen, health, retries, handover, probes, memory.workers)
    workers = sorter.sort(head, upkeep)
    outdated = find_outdated(seen, head, workers, memory.clocks)
    hopeless = last.plan.hopeless_in(seen.generation)
    replacement = decide_replacement(
        seen, health, entrance, head, outdated, hopeless, memory.replacement, memory.trial
    )
    protection = decide_protection(seen, workers, memory.protection)
    deserted = deserted_for(seen, memory.desertion)

    facts = Facts(
        seen, retries, entrance, head, workers, outdated, replacement, protection.spare, deserted
    )
    must_go = arbitrate(reasons.MUST_GO, facts, memory.owed)
    if replacement.stays:
        must_go = with_successors(must_go, seen, workers)
    need = decide_need(
        seen, retries, replacement.stays, workers, must_go, memory.plan, memory.downsizing
    )
    facts = replace(facts, need=need)
    verdict = extend(must_go, reasons.NOT_NEEDED, facts)

    out_of_memory, kills = find_kills(seen, memory.kills_told)
    failures += [*head.failures, *replacement.trial.failures]
    decision = Decision(
        **vars(facts),
        health=health,
        upkeep=upkeep,
        verdict=verdict,
        must_go=must_go.leaving,
        patches=decide_patches(facts, verdict, protection.patches),
        guarded=protection.launch,
        dead=to_declare_dead(seen),
        failures=[*failures, *workers.failures, *kills],
        out_of_memory=out_of_memory,
    )
    return decision, memory


def _copied(part: Any) -> Any:
    """One level is enough, since all that the maps hold is immutable."""
    if isinstance(part, dict):
        return part.copy()
    clone = copy.copy(part)
    vars(clone).update({k: v.copy() for k, v in vars(part).items() if isinstance(v, dict)})
    return clone
