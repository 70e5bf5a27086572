"""What to do about one cluster's runs, given what was seen of them. No I/O and no clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rayhelm.clients.dashboard.model import RayJob
from rayhelm.operator.run.decide.adoption import inherited, strays
from rayhelm.operator.run.decide.cost import CostMemory, with_costs
from rayhelm.operator.run.decide.holdings import blockers
from rayhelm.operator.run.decide.lifecycle import LifecycleMemory, advance
from rayhelm.operator.run.decide.progress import Order, Progress, saying
from rayhelm.operator.run.decide.queue import work_queue
from rayhelm.operator.run.decide.seen import Member, Seen


@dataclass
class Memory:
    """Timers, and cost that is not yet stored. What a run must not forget is in its status."""

    lifecycle: LifecycleMemory = field(default_factory=LifecycleMemory)
    cost: CostMemory = field(default_factory=CostMemory)

    def keep_only(self, uids: set[str]) -> None:
        lifecycle = self.lifecycle
        for by_run in (lifecycle.heartbeats.last, lifecycle.doubted_since, self.cost.spent):
            for uid in by_run.keys() - uids:
                del by_run[uid]


@dataclass(frozen=True)
class Decision:
    runs: Sequence[Progress] = ()
    strays: Sequence[tuple[Member, RayJob]] = ()
    inherited: Sequence[tuple[Member, RayJob]] = ()

    @property
    def needs_head(self) -> bool:
        return any(each.status.place or Order.WAKE in each.orders for each in self.runs)

    @property
    def doubted_heads(self) -> dict[str, str]:
        """Those that an attempt may have been lost with, each with the cluster to list."""
        asking = (each.status.attempts[-1] for each in self.runs if Order.LIST_PODS in each.orders)
        return {attempt.head: attempt.cluster for attempt in asking}

    @property
    def queued(self) -> list[Progress]:
        return [each for each in self.runs if each.status.place]


def decide(seen: Seen, memory: Memory) -> Decision:
    memory.keep_only({run.uid for run in seen.runs})
    runs = [advance(run, seen, memory.lifecycle) for run in seen.runs]
    runs = work_queue(runs, seen)
    runs = with_costs(_with_blocks(runs, seen), seen, memory.cost)
    return Decision(runs, list(strays(seen)), list(inherited(seen)))


def _with_blocks(runs: Sequence[Progress], seen: Seen) -> list[Progress]:
    blocked = {name: blockers(member) for name, member in seen.members.items()}

    def told(each: Progress) -> Progress:
        attempt = each.status.open_attempt
        why = attempt and not attempt.reason and blocked.get(attempt.cluster, {}).get(attempt.id)
        return replace(each, status=saying(each.status, "Running", why)) if why else each

    return list(map(told, runs))
