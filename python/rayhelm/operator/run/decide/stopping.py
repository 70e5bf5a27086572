"""Why a run is not to go on."""

from dataclasses import dataclass, field

from rayhelm.api import run_marks as marks
from rayhelm.api.run import JOB_DELETED, SUSPENDED, RunStatus
from rayhelm.api.times import seconds_of
from rayhelm.operator.run.decide.progress import ABANDONED, DEADLINE, REPLACED, STOPPED
from rayhelm.operator.run.decide.seen import Run, Seen, Why


@dataclass
class Heartbeats:
    """By our own clock, since the sender's may be off."""

    last: dict[str, tuple[str, float]] = field(default_factory=dict)

    def is_silent(self, run: Run, now: float) -> bool:
        beat = run.notes.get(marks.HEARTBEAT, "")
        if not (seconds := beat.partition(" ")[0]).isdecimal():
            return False
        if self.last.get(run.uid, ("",))[0] != beat:
            self.last[run.uid] = beat, now
        return now - self.last[run.uid][1] > int(seconds)


def why_stop(run: Run, status: RunStatus, seen: Seen, heartbeats: Heartbeats) -> Why | None:
    if (who := run.notes.get(marks.STOP)) is not None:
        return Why(STOPPED, f"It was stopped by {who}." if who else "It was stopped.")
    if run.job_uid and not (seen.job_of(run) or run.is_changing_jobs):
        return Why(JOB_DELETED, "It was stopped because its Job was deleted.")
    if successor := _successor(run, status, seen):
        return Why(REPLACED, f"It was stopped to make way for the run {successor.name}.")
    if heartbeats.is_silent(run, seen.now):
        return Why(ABANDONED, "It was stopped because the command that started it had gone.")
    if seen.is_suspended(run):
        return Why(SUSPENDED, "It is suspended.")
    # The time of queueing has lost its fraction of a second.
    waited = seen.now - (seconds_of(status.queued) or seen.now) - 1
    if (minutes := run.spec.timeout_minutes) and waited > 60 * minutes:
        where = "" if status.started else f" It had not begun. {status.message or ''}"
        return Why(DEADLINE, f"It was stopped at its deadline of {minutes:g} min.{where}".strip())
    delivery, attempt = seen.delivery_of(run), status.open_attempt
    is_in_ray = attempt and attempt.accepted
    return delivery.obstacle if delivery.is_hopeless and not is_in_ray else None


def _successor(run: Run, status: RunStatus, seen: Seen) -> Run | None:
    """A later run of the same entry: one that replaces others, or one of a changed entry."""
    for other in seen.series.get(run.notes.get(marks.SERIES, ""), ()):
        is_later = (other.status.serial or 0) > (status.serial or 0)
        is_changed = other.notes.get(marks.DIGEST) not in (None, run.notes.get(marks.DIGEST))
        replaces = is_changed or other.notes.get(marks.CONCURRENCY) == "Replace"
        if is_later and replaces and not seen.is_suspended(other):
            return other
    return None
