"""With `surgePercent: 0`, the others give up replicas first, and the goal gets what is free."""

from collections import Counter
from collections.abc import Sequence

from rayhelm.api.replicas import scarce_counts, stops
from rayhelm.operator.service.decide import capacity
from rayhelm.operator.service.decide.draft import Draft
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.traffic import answers
from rayhelm.planner.limits import most_at_once

# The step where Serve does not tell its deployments.
_QUARTER = 25


def note_stops(others: Sequence[Draft], seen: Seen) -> None:
    """Measured before a member shrinks, while its pods are as full as they get."""
    for draft in others:
        state = seen.reading(draft.member).state
        is_due = draft.record.secured and (draft.capacity == 100 or draft.record.stops is None)
        if is_due and state and all(each.deployments for each in state.applications.values()):
            counts = scarce_counts(each.whole for each in state.deployments)
            fewest = [x for x in state.deployments if x.whole.count == min(counts, default=0)]
            in_pods = [
                n for x in fewest for n in Counter(y.ip for y in x.replicas if y.ip).values()
            ]
            draft.note(stops=stops(counts, max(in_pods, default=1)) if state.deployments else None)


def next_capacity(goal: Draft | None, others: Sequence[Draft], limit: int) -> int:
    present, holders = goal.capacity if goal else 0, [each for each in others if each.capacity]
    free = 100 - sum(each.capacity for each in holders)
    if goal and all(each.record.is_lost for each in holders):
        # Without a head they cannot shrink, so the goal can only try for room.
        return max(present + _QUARTER, free)
    is_room = free >= limit or free - present > min(map(_remainder, holders))
    return free if is_room else present


def make_room(goal: Draft, others: Sequence[Draft], limit: int, seen: Seen) -> Draft | None:
    """Take one step from the least proven, and return the member that the goal waits for."""
    able = [each for each in others if each.capacity and not each.record.is_lost]
    draft = min(able, key=lambda x: (bool(x.record.secured), *capacity.proof(x)), default=None)
    if draft is None or not draft.record.secured:
        return draft
    known = _stops_of(draft)
    ahead = [each for each in known if draft.capacity - each > _remainder(draft)]
    step = most_at_once(seen.service.spec.upgrade.max_unavailable, len(known) + 1)
    kept = max(ahead[:step][-1] if ahead else 0, 100 - limit)
    rest = (each for each in (goal, *others) if each is not draft and each.member.record.secured)
    if 0 < kept < draft.capacity:
        capacity.shrink(draft, kept)
    elif not kept and (not known or any(answers(each.member, seen) for each in rest)):
        capacity.retire(draft)
    else:
        return None
    return draft


def _stops_of(draft: Draft) -> Sequence[int]:
    return range(75, 0, -_QUARTER) if draft.record.stops is None else draft.record.stops


def _remainder(draft: Draft) -> int:
    """So few percent are left over from rounding, and are no room for a replica."""
    return (100 - max(_stops_of(draft), default=0)) // 2
