"""Holds a new version at a share of the capacity, beside its *baseline*: the one that served."""

from collections.abc import Sequence

from rayhelm.api import labels
from rayhelm.api.service_status import FailedRollout
from rayhelm.api.times import timestamp
from rayhelm.operator.service.decide.capacity import retire, shrink
from rayhelm.operator.service.decide.draft import Draft
from rayhelm.state.version import Version

FAILED = "CanaryFailed"


def note_promotions(drafts: Sequence[Draft]) -> None:
    """A promotion names one attempt of one member, so it cannot reach a later canary."""
    for draft in drafts:
        record, notes = draft.record, draft.member.resource["metadata"].get("annotations", {})
        if record.canary and notes.get(labels.PROMOTED) == record.canary and not record.is_promoted:
            draft.note(is_promoted=True)
            draft.tell("Promoted", f"{draft.member.name} goes on to take all requests.")


def can_begin(baseline: Draft, drafts: Sequence[Draft], version: Version) -> bool:
    """Not beside a lost head or a third version: the baseline is first restored."""
    serving = [each for each in drafts if each.record.secured]
    are_known = all(each is baseline or each.record.runs(version) for each in serving)
    return baseline in serving and are_known and not any(each.record.is_lost for each in serving)


def share(percent: int, baseline: Draft, surge: int) -> int:
    """With no spare room, the nearest share that frees whole pods."""
    shares = [100 - stop for stop in baseline.record.stops or () if not surge]
    return min(shares, key=lambda each: abs(each - percent), default=percent)


def mark(goal: Draft, is_promoted: bool, now: float) -> None:
    goal.note(canary=goal.record.canary or timestamp(now), is_promoted=is_promoted)


def balance(goal: Draft, baseline: Draft, drafts: Sequence[Draft], limit: int, surge: int) -> None:
    """After the key was lowered, or an earlier canary has gone, the baseline takes the rest."""
    if goal.capacity > limit:
        shrink(goal, limit)
    elif goal.member.record.secured == limit:
        room = 100 + surge - sum(each.capacity for each in drafts)
        baseline.capacity += max(min(100 - limit - baseline.capacity, room), 0)


def withdraw(others: Sequence[Draft], secured: int, failure: FailedRollout | None) -> None:
    """An unwanted canary leaves at once, if it does harm or the goal can bear its requests."""
    is_harmful = failure is not None and failure.reason == FAILED
    for draft in (each for each in others if each.record.canary):
        if not draft.record.secured:
            draft.note(canary="", is_promoted=False)
        elif secured and (draft.capacity <= secured or is_harmful):
            retire(draft)
