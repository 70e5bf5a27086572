"""Takes one run as far as it gets without the queue."""

from dataclasses import dataclass, field

from rayhelm.api import run_marks as marks
from rayhelm.api.run import SUSPENDED, RunStatus
from rayhelm.api.times import timestamp
from rayhelm.operator.run.decide.adoption import with_adopted
from rayhelm.operator.run.decide.attempt import Follower
from rayhelm.operator.run.decide.progress import (
    DEADLINE,
    ENDINGS,
    FREE,
    STOPPED,
    SUCCEEDED,
    Progress,
    changed,
    concluded,
    saying,
    with_reconciling,
)
from rayhelm.operator.run.decide.seen import Job, Run, Seen, Why
from rayhelm.operator.run.decide.stopping import Heartbeats, why_stop
from rayhelm.validation.rules import entrypoint

# A cluster, or a new pod type, may be applied together with the run and land a little later.
_MISFIT_SECONDS = 30
_UNSEEN_SECONDS = 60


@dataclass
class LifecycleMemory:
    heartbeats: Heartbeats = field(default_factory=Heartbeats)
    doubted_since: dict[str, float] = field(default_factory=dict)


def advance(run: Run, seen: Seen, memory: LifecycleMemory) -> Progress:
    status = _noticed(run, seen)
    if status.is_final:
        return Progress(run, status)
    status = with_reconciling(status, is_suspended=seen.is_suspended(run))
    if not status.open_attempt:
        status = with_adopted(run, status, seen)
    stop = why_stop(run, status, seen, memory.heartbeats)
    if status.open_attempt:
        progress = Follower(run, status, seen).follow(stop)
        if (status := progress.status).open_attempt:
            return progress
    if ended := _after_its_attempts(run, status) or _with_its_job(run, status, seen):
        return Progress(run, ended)
    if stop and stop.reason == SUSPENDED:
        return Progress(run, saying(status, "Suspended", stop))
    if why := stop or _why_hopeless(run, seen, memory):
        return Progress(run, concluded(status, why, timestamp(seen.now)))
    return Progress(run, changed(status, state="Pending"))


def misfit(run: Run, seen: Seen) -> Why | None:
    """Why the cluster could never run it."""
    if not seen.members:
        fix = "Create it, or name another in a new run."
        return Why("NoCluster", f"This namespace has no Ray cluster {seen.name}. {fix}")
    cluster = seen.entrance.cluster if seen.entrance and run.resources else None
    for finding in entrypoint.check((), run.spec.entrypoint_resources, cluster) if cluster else ():
        if finding.is_error:
            return Why("NoSuchWorker", f"{finding.message} {finding.fix}")
    return None


def _noticed(run: Run, seen: Seen) -> RunStatus:
    status = run.status
    is_resumed = status.state == "Suspended" and not seen.is_suspended(run)
    log = seen.logs.get(status.attempts[-1].key) if status.attempts else None
    return changed(
        status,
        observed_generation=run.generation,
        # Nobody has written to it yet, so its version is that of its creation.
        serial=status.serial or int(run.version),
        queued=timestamp(seen.now) if is_resumed else status.queued or timestamp(run.created),
        by=run.by,
        log=status.log if log is None else log,
    )


def _after_its_attempts(run: Run, status: RunStatus) -> RunStatus | None:
    last = status.attempts[-1] if status.attempts else None
    if not (last and last.reason and last.ended) or last.reason in FREE:
        return None
    if last.reason in ENDINGS or status.tries > run.spec.retries or run.is_record_only:
        return concluded(status, Why(last.reason, last.message or ""), last.ended, last.exit_code)
    return None


def _with_its_job(run: Run, status: RunStatus, seen: Seen) -> RunStatus | None:
    """A Job of chart 0.2.0 has made its attempts by itself, and so may end before its record."""
    if not (job := seen.job_of(run)) or not job.end:
        return None
    result = seen.job_results.get(job.uid, {})
    numbers = {key: value for key, value in result.items() if isinstance(value, int)}
    why = _why_job_ended(job, result.get("state"), result.get("reason"))
    ended = concluded(status, why, job.end["lastTransitionTime"], numbers.get("exitCode"))
    created = timestamp(job.created)
    started = status.started or created
    tries = numbers.get("attempts") or status.tries or 1
    return changed(ended, queued=created, started=started, tries=tries)


def _why_job_ended(job: Job, state: object, said: object) -> Why:
    assert job.end
    if job.end["type"] == "Complete":
        return Why(SUCCEEDED, "It succeeded.")
    message = f"It {said}." if said else f"Its Job has failed: {job.end.get('message')}"
    if state == "TimedOut" or job.end.get("reason") == DEADLINE:
        return Why(DEADLINE, message)
    return Why(STOPPED if state == "Stopped" else "JobFailed", message)


def _why_hopeless(run: Run, seen: Seen, memory: LifecycleMemory) -> Why | None:
    if run.invalid:
        return Why("InvalidSpec", run.invalid)
    why, patience = _doubt(run, seen)
    if why is None:
        memory.doubted_since.pop(run.uid, None)
        return None
    since = memory.doubted_since.setdefault(run.uid, seen.now)
    return why if seen.now - since > patience else None


def _doubt(run: Run, seen: Seen) -> tuple[Why | None, float]:
    """Why it may never run, and for how long that must hold."""
    if run.is_record_only:
        # A head that has not answered yet may well have the job.
        is_unheard = any(each.view.head and not each.ray for each in seen.members.values())
        lost = Why("HeadLost", "Its head was lost before it said more.")
        return None if is_unheard else lost, _UNSEEN_SECONDS
    # Helm may be about to mend the cluster, and a one-off that has failed never runs again.
    return None if marks.OF_JOB in run.notes else misfit(run, seen), _MISFIT_SECONDS
