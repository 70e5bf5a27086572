"""The plan: what to launch, what to keep, and what must wait."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rayhelm.api.demand import Demand
from rayhelm.planner import catalog
from rayhelm.planner.budget import within_cost
from rayhelm.planner.choosing import Chooser, Cover, Pods
from rayhelm.planner.fleet import Fleet, Kinds, pods_of
from rayhelm.planner.inputs import Inputs
from rayhelm.planner.limits import NO_LIMIT, Limits
from rayhelm.planner.model import Node, NodeState, NodeType, Plan
from rayhelm.planner.reasons import Reasons, for_minimum
from rayhelm.planner.reservations import with_reservations
from rayhelm.planner.unscheduled import plan_around
from rayhelm.planner.whole_groups import in_whole_groups
from rayhelm.planner.workload import Workload

_MOST_ROUNDS = 8


def plan(
    types: Sequence[NodeType],
    nodes: Sequence[Node],
    demand: Demand,
    max_workers: int | None,
    max_cost: float | None = None,
) -> Plan:
    """Return the cheapest launch that holds the demand, after the room on existing pods."""
    inputs = Inputs(types, nodes, demand, max_workers, max_cost)
    planner = _around_waiting if max_cost is None else partial(within_cost, _around_waiting)
    if any(each.hosts > 1 for each in types) or any(gang.locality for gang in demand.gangs):
        return with_reservations(planner, inputs)
    return planner(inputs)


def _around_waiting(inputs: Inputs) -> Plan:
    planner, demand = partial(in_whole_groups, _plan), inputs.demand
    has_work = demand.waiting or demand.floor
    if has_work and any(node.state is NodeState.UNSCHEDULED for node in inputs.nodes):
        return plan_around(planner, inputs.nodes, demand, inputs.limits())
    return planner(inputs)


def _plan(inputs: Inputs) -> Plan:
    nodes, demand, limits = inputs.nodes, inputs.demand, inputs.limits()
    if not demand.waiting and not demand.floor:
        launch = dict(limits.minimum_launch)
        reasons = {name: for_minimum(limits.types[name]) for name in launch}
        return Plan(launch, reasons, limits.cost(launch), needed=limits.minimum_nodes)
    return _Planner(catalog.as_ray_sees(inputs.types, nodes), nodes, demand, limits).plan()


@dataclass(frozen=True)
class _Outcome:
    added: Counter[str]
    """Launches beyond the minimums."""
    covers: list[Cover]
    """One for each workload, with `added` on its way."""
    kept: Kinds


class _Planner:
    def __init__(
        self, types: dict[str, NodeType], nodes: Sequence[Node], demand: Demand, limits: Limits
    ) -> None:
        self.types, self.limits = types, limits
        self.workloads = []
        if demand.waiting:
            self.workloads.append(Workload(demand.tasks, demand.gangs, types, nodes))
        if demand.floor:
            self.workloads.append(Workload(demand.floor, (), types, nodes, is_floor=True))
        self.choosers = [Chooser(work) for work in self.workloads]
        self.fleet = Fleet(self.workloads, types, nodes, limits)

    def plan(self) -> Plan:
        outcome = self._settle(freed=0)
        kept, stuck = outcome.kept, Kinds()
        if self.fleet.stuck and any(cover.is_short for cover in outcome.covers):
            partners, stuck = self._last_resort(outcome)
            kept = kept | partners
        needed = {*self.limits.minimum_nodes, *self.fleet.lacking.values()}
        for names, counts in ((self.fleet.live, kept), (self.fleet.stuck, stuck)):
            for kind, count in counts.items():
                needed.update(names.get(kind, [])[:count])
        launch = dict(sorted((self.limits.minimum_launch + outcome.added).items()))
        reasons = Reasons(self.workloads, outcome.covers, self.fleet, self.limits, outcome.added)
        return Plan(
            launch=launch,
            reasons={name: reasons.launched(name) for name in launch},
            cost=self.limits.cost(launch),
            infeasible=[unmet for work in self.workloads for unmet in work.infeasible],
            held=list(reasons.held()),
            needed=frozenset(needed),
        )

    def _settle(self, freed: int) -> _Outcome:
        """Plan again with the launches on their way, until that adds nothing and drops nothing.

        The last round is the very plan that the operator will make next, so the two agree even
        where the search stops short of the optimum.
        """
        added: Counter[str] = Counter()
        outcome, dropped = None, []
        for _ in range(_MOST_ROUNDS):
            counts = self.fleet.counts(added)
            covers, bought = self._serve(counts, added, freed)
            if bought:
                added = added + bought
                continue
            kept = self._keep(covers, counts)
            if any(cover.is_short for cover in covers):
                kept += self._bought_again(counts, kept, added, freed)
            outcome = _Outcome(added, covers, kept)
            surplus = self._surplus(outcome)
            if not surplus or added in dropped:
                break
            dropped.append(added)
            added = added - surplus
        return outcome or _Outcome(added, covers, self.fleet.counts(added))

    def _serve(
        self, counts: Kinds, added: Counter[str], freed: int
    ) -> tuple[list[Cover], Counter[str]]:
        """Serve the waiting work, then the floor, which counts the pods bought for that work."""
        covers, bought = [], Counter[str]()
        for work_index, chooser in enumerate(self.choosers):
            pods = counts + Kinds({self.fleet.new[name]: n for name, n in bought.items()})
            change = added.copy()
            change.update(bought)
            slots = self.limits.slots(change, freed)
            covers.append(
                chooser.serve(pods_of(pods, work_index), self._offered(work_index, change), slots)
            )
            bought += Counter({pod.type_name: n for pod, n in covers[-1].bought.items()})
        return covers, bought

    def _bought_again(self, counts: Kinds, kept: Kinds, added: Counter[str], freed: int) -> Kinds:
        """Return the pods that would be launched again if all that are not needed went.

        When not all work fits, other pods can mean another choice of the work that waits.
        """
        going = Kinds({kind: n for kind, n in (counts - kept).items() if kind.optional})
        if not going:
            return going
        change = added.copy()
        for kind, count in going.items():
            change[kind.type_name] -= count
        _, bought = self._serve(counts - going, change, freed)
        return going & Kinds({kind: bought[kind.type_name] for kind in going})

    def _offered(self, work_index: int, added: Counter[str]) -> Pods:
        rooms = {
            k.supplies[work_index]: self.limits.room(n, added) for n, k in self.fleet.new.items()
        }
        return +Pods(rooms)

    def _surplus(self, outcome: _Outcome) -> Counter[str]:
        """Count the launches that turned out not to be needed; pods that exist are kept first."""
        counts = self.fleet.counts(outcome.added)
        unused = {n: counts[kind] - outcome.kept[kind] for n, kind in self.fleet.new.items()}
        return outcome.added & Counter(unused)

    def _keep(self, covers: Sequence[Cover], counts: Kinds) -> Kinds:
        """Choose among the pods there are, as if buying them again."""
        kept = Kinds()
        for work_index, (chooser, cover) in enumerate(zip(self.choosers, covers, strict=True)):
            backlog = {item for item, count in enumerate(cover.left) if count}
            staying = kept | Kinds(
                {
                    kind: count
                    for kind, count in counts.items()
                    if not kind.optional or backlog & kind.supplies[work_index].takes
                }
            )
            owned, optional = pods_of(staying, work_index), pods_of(counts - staying, work_index)
            chosen = chooser.cover(cover.placed_load, owned, optional, NO_LIMIT)
            remaining = owned + chosen.bought
            # Let pods go only if the next plan will manage without them.
            if chosen.is_short or chooser.cover(cover.placed_load, remaining, Pods(), 0).is_short:
                wanted = Pods({pod: n for pod, n in (owned + optional).items() if pod.takes})
            else:
                full = [pod for pod in remaining if chosen.bought[pod] or backlog & pod.takes]
                wanted = chosen.used | Pods({pod: remaining[pod] for pod in full})
            kept |= _share_out(wanted, work_index, staying, counts - staying)
        return kept

    def _last_resort(self, outcome: _Outcome) -> tuple[Kinds, Kinds]:
        """Return the live and the stuck pods to keep for work that has nowhere else to go."""
        stuck = Kinds({kind: len(names) for kind, names in self.fleet.stuck.items()})
        optional = Kinds({kind: count for kind, count in stuck.items() if kind.optional})
        freed = optional.total()
        if self.limits.max_workers is not None:
            outcome = self._settle(freed)
        live, partners, kept = self.fleet.counts(outcome.added), Kinds(), Kinds()
        for work_index, (chooser, cover) in enumerate(
            zip(self.choosers, outcome.covers, strict=True)
        ):
            if not cover.is_short:
                continue
            owned = pods_of(live + (stuck - optional) + kept, work_index)
            offered = pods_of(optional - kept, work_index)
            slots = max(0, self.limits.slots(outcome.added, freed) - kept.total())
            # Work that no other type fits keeps its pod even if other work wants the slot.
            elsewhere = {
                item
                for name, kind in self.fleet.new.items()
                if name not in self.limits.unavailable and self.types[name].max_workers
                for item in kind.supplies[work_index].takes
            }
            original = {pod.only(pod.takes - elsewhere): pod for pod in offered}
            sole = Pods({pod: offered[whole] for pod, whole in original.items()})
            first = chooser.serve(owned, sole, NO_LIMIT)
            bought = Pods({original[pod]: count for pod, count in first.bought.items()})
            rest = chooser.serve(owned + bought, offered - bought, max(0, slots - bought.total()))
            kept += _share_out(bought + rest.bought, work_index, optional - kept)
            if len(rest.gangs_left) < len(cover.gangs_left):
                partners |= _share_out(rest.used, work_index, live)
        return partners, kept


def _share_out(wanted: Pods, work_index: int, *sources: Kinds) -> Kinds:
    """Find the wanted pods among the kinds, taking from each source in turn."""
    wanted, taken = wanted.copy(), Kinds()
    for source in sources:
        for kind in sorted(kind for kind in source if kind.supplies[work_index] in wanted):
            count = min(source[kind], wanted[kind.supplies[work_index]])
            wanted[kind.supplies[work_index]] -= count
            taken[kind] += count
    return +taken
