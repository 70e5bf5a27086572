"""Where a run stands after a decision, and the changes of a status that lead there."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from rayhelm.api.run import JOB_DELETED, SUSPENDED, Attempt, RunStatus, State
from rayhelm.api.status import LONGEST_MESSAGE, Condition
from rayhelm.api.times import timestamp
from rayhelm.operator.run.decide.seen import Member, Run, Why

SUCCEEDED, DEADLINE, NOT_STARTED = "Succeeded", "DeadlineExceeded", "NotStarted"
HEAD_OUTDATED = "HeadOutdated"
STOPPED, REPLACED, ABANDONED = "Stopped", "Replaced", "Abandoned"
# With these reasons a run ends whatever retries it has left.
ENDINGS: dict[str, tuple[State, int]] = {
    SUCCEEDED: ("Succeeded", 0),
    DEADLINE: ("TimedOut", 124),
    **dict.fromkeys((STOPPED, JOB_DELETED, REPLACED, ABANDONED), ("Stopped", 130)),
}
# An attempt that ends with one of these costs no retry.
FREE = (SUSPENDED, NOT_STARTED, HEAD_OUTDATED)
_MOST_ATTEMPTS = 20


class Order(Enum):
    """What is to be done about a run, once its status is stored."""

    SEND = auto()
    STOP = auto()
    SEAL = auto()
    """Submit an empty job of its id. Then a request that is still on its way starts nothing."""
    LIST_PODS = auto()
    WAKE = auto()


@dataclass(frozen=True)
class Progress:
    run: Run
    status: RunStatus
    orders: tuple[Order, ...] = ()

    @property
    def waits(self) -> bool:
        """For its next attempt to be sent."""
        return self.status.state == "Pending" and not self.status.open_attempt


def changed(status: RunStatus, **fields: Any) -> RunStatus:
    """The same object where nothing differs, as for most runs in most decisions."""
    is_same = all(getattr(status, name) == value for name, value in fields.items())
    return status if is_same else status.model_copy(update=fields)


def saying(status: RunStatus, state: State, why: Why, place: int | None = None) -> RunStatus:
    message = why.message[:LONGEST_MESSAGE]
    return changed(status, state=state, reason=why.reason, message=message, place=place)


def with_new_attempt(status: RunStatus, attempt: Attempt, member: Member) -> RunStatus:
    status = changed(status, storage=member.storage)
    attempts = [*status.attempts, attempt][-_MOST_ATTEMPTS:]
    earlier = status.last_number + 1 - len(attempts) or None
    tries = status.tries + 1
    return changed(status, attempts=attempts, earlier_attempts=earlier, tries=tries, log=None)


def with_attempt(status: RunStatus, **fields: Any) -> RunStatus:
    """Changes the latest."""
    attempt = status.attempts[-1].model_copy(update=fields)
    started = status.started or attempt.started
    return changed(status, attempts=[*status.attempts[:-1], attempt], started=started)


def with_attempt_ended(
    status: RunStatus, why: Why, time: float, exit_code: int | None = None
) -> RunStatus:
    attempt = status.attempts[-1]
    # The two times may be by different clocks.
    ended = max(timestamp(time), attempt.started or attempt.sent)
    message = why.message[:LONGEST_MESSAGE]
    fields = {"ended": ended, "reason": why.reason, "message": message, "exit_code": exit_code}
    return changed(with_attempt(status, **fields), tries=status.tries - (why.reason in FREE))


def without_attempt(status: RunStatus) -> RunStatus:
    """For one that has never reached Ray, and never will."""
    return changed(status, attempts=status.attempts[:-1], tries=status.tries - 1)


def concluded(status: RunStatus, why: Why, ended: str, exit_code: int | None = None) -> RunStatus:
    state, code = ENDINGS.get(why.reason, ("Failed", exit_code or 1))
    status = saying(status, state, why)
    kinds = ("Finished", "Complete") if state == "Succeeded" else ("Finished", "Failed", "Stalled")
    conditions = [
        Condition(type=kind, status="True", reason=why.reason, last_transition_time=ended)
        for kind in kinds
    ]
    return changed(status, ended=ended, exit_code=code, conditions=conditions)


def with_reconciling(status: RunStatus, *, is_suspended: bool) -> RunStatus:
    """Helm and Flux take an object without this condition for one that has come to rest."""
    if is_suspended or not status.queued:
        return changed(status, conditions=[])
    going = Condition(
        type="Reconciling", status="True", reason="Unfinished", last_transition_time=status.queued
    )
    return changed(status, conditions=[going])
