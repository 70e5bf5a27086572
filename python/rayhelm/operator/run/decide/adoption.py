"""Jobs in Ray that no record accounts for: some get one, and some are stopped."""

from collections.abc import Iterator, Set
from itertools import islice

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.run import Attempt, RunStatus
from rayhelm.api.times import timestamp
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.manifests.identity import digest
from rayhelm.operator.run.decide.progress import changed, with_new_attempt
from rayhelm.operator.run.decide.seen import Member, Reading, Run, Seen

_DAY = 86400


def record_name(ray: Reading, job: RayJob) -> str:
    """The same at each try. Ray's ids hold what no name may, and come again on a new head."""
    stem = labels.kebab(job.id)[:40].strip("-") or "job"
    return f"{stem}-{digest([ray.head.session, job.id])[:8]}"


def with_adopted(run: Run, status: RunStatus, seen: Seen) -> RunStatus:
    """Takes in the job of a mere record, or one that the pod of a Job of chart 0.2.0 has sent."""
    for name, member in seen.members.items():
        if not (ray := member.ray) or not (job := _job_of(run, ray)):
            continue
        if all(x.key != (ray.head.session, job.id) for x in status.attempts):
            head, sent = ray.head, timestamp(job.submitted)
            attempt = Attempt(
                id=job.id, cluster=name, head=head.name, session=head.session, sent=sent
            )
            queued = min(sent, status.queued or sent)
            status = changed(with_new_attempt(status, attempt, member), queued=queued)
            number = job.metadata.get(marks.ATTEMPT, "")
            return changed(
                status, tries=max(status.tries, int(number) if number.isdecimal() else 0)
            )
    return status


def _job_of(run: Run, ray: Reading) -> RayJob | None:
    if not run.is_record_only:
        return ray.latest_by_marker.get(run.marker)
    job = ray.jobs.get(run.notes[marks.RAY_JOB])
    return job if job and record_name(ray, job) == run.name else None


def unrecorded(seen: Seen, recorded: Set[tuple[str, str]]) -> Iterator[tuple[Reading, RayJob]]:
    """What others have submitted, as far back as the cluster's history goes."""
    for member, ray in seen.readings:
        if not member.cluster:
            continue
        history, session = member.cluster.spec.history, ray.head.session
        others = [x for x in ray.jobs.values() if not {marks.RUN_UID, marks.STOPS} & {*x.metadata}]
        for rank, job in enumerate(sorted(others, key=lambda job: -job.submitted)):
            is_recent = rank < history.runs and seen.now - job.submitted < history.days * _DAY
            if (is_recent or not job.is_over) and (session, job.id) not in recorded:
                yield ray, job


def strays(seen: Seen) -> Iterator[tuple[Member, RayJob]]:
    """Attempts that no record has as open, and the timers that pods of chart 0.2.0 leave."""
    markers = {run.marker for run in seen.runs if not run.status.is_final}
    markers |= {job.uid for job in seen.jobs.values() if not job.record}
    closed = {each.key for run in seen.runs for each in run.status.attempts if each.ended}
    for member, ray in seen.readings:
        for job in ray.unfinished:
            is_timer = job.id.startswith(f"{job.metadata.get(marks.STOPS)}-timer-")
            is_disowned = job.metadata.get(marks.RUN_UID) not in {None, *markers}
            if is_timer or is_disowned or (ray.head.session, job.id) in closed:
                yield member, job


def inherited(seen: Seen) -> Iterator[tuple[Member, RayJob]]:
    """For each head that came back through Redis, one job that an earlier head left unfinished.

    Ray shows them all as running until something is submitted, be it an id that is taken.
    """
    for member, ray in seen.readings:
        older = (job for job in ray.unfinished if job.submitted < (ray.head.started or 0))
        yield from ((member, job) for job in islice(older, 1))
