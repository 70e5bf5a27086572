"""Starts the waiting runs in order, as far as there is room, and tells the others why they wait."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rayhelm.api import run_marks as marks
from rayhelm.api.cluster import Cluster
from rayhelm.api.run import AWAITING_HEAD, QUEUED, Attempt, queue_order
from rayhelm.api.times import seconds_of, timestamp
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.operator.run.decide.attempt import SENT
from rayhelm.operator.run.decide.lifecycle import misfit
from rayhelm.operator.run.decide.progress import (
    HEAD_OUTDATED,
    Order,
    Progress,
    saying,
    with_new_attempt,
)
from rayhelm.operator.run.decide.room import Room
from rayhelm.operator.run.decide.seen import ClusterView, Member, Reading, Run, Seen, Why

_LONGEST_BACKOFF_SECONDS, _NEXT_HEAD_SECONDS = 60, 300
_FRESH_SECONDS = 3
# A missing worker for which no pod has come in this time is kept away by a limit or a fault.
_LAUNCH_SECONDS = 30
# The rest follow with the next decision, which these very starts bring about.
_MOST_STARTS = 8


def work_queue(runs: Sequence[Progress], seen: Seen) -> list[Progress]:
    """Returns them all, those that are to be sent in their order."""
    waiting = sorted((each for each in runs if each.waits), key=_order)
    going = [each for each in runs if each.status.open_attempt]
    # The runs of one entry that have begun, or else the first of those that wait.
    begun = [each for each in waiting if each.status.tries]
    ahead = {x.run.notes.get(marks.SERIES): x.run for x in reversed([*going, *begun, *waiting])}
    aside, line = [], []
    for each in waiting:
        if why := _why_aside(each, seen, ahead):
            aside.append(replace(each, status=saying(each.status, "Pending", why)))
        else:
            line.append(each)
    return [*(each for each in runs if not each.waits), *aside, *_serve(line, going, seen)]


def _order(each: Progress) -> tuple[int, int]:
    return queue_order(each.run.spec.priority, each.status.serial or 0)


def _why_aside(each: Progress, seen: Seen, ahead: dict[str | None, Run]) -> Why | None:
    """What concerns this run alone, so that others may pass it."""
    run, status = each.run, each.status
    job, delivery = seen.job_of(run), seen.delivery_of(run)
    # Until its Job names it, a deleted record would be made again, and its run repeated.
    if run.is_record_only or (job and job.record != run.name):
        return Why("Recording", "Its record is being made.")
    if seen.is_between_jobs(run):
        return Why("AwaitingJob", "Its Job is being replaced. It waits for the sync to end.")
    if why := misfit(run, seen):
        return why
    if status.attempts and (why := _pause_after(status.attempts[-1], status.tries, seen)):
        return why
    latest = (ray.latest_by_marker.get(run.marker) for _, ray in seen.readings)
    if any(each and not each.is_over for each in latest):
        return Why("Stopping", "Ray still shows its last attempt.")
    series = run.notes.get(marks.SERIES)
    if series and ahead[series] is not run and run.notes.get(marks.CONCURRENCY) != "Allow":
        return Why("Concurrency", f"Waiting for the run {ahead[series].name} to end.")
    return delivery.obstacle if seen.now < delivery.retry_at else None


def _pause_after(last: Attempt, tries: int, seen: Seen) -> Why | None:
    # The time of its end has lost its fraction of a second.
    waited = seen.now - (seconds_of(last.ended) or 0) - 1
    view = seen.entrance and seen.entrance.view
    if last.reason == HEAD_OUTDATED and view and view.head_is_outdated and view.head == last.head:
        awaits = Why(HEAD_OUTDATED, f"{last.message} It waits for the next head.")
        return awaits if waited < _NEXT_HEAD_SECONDS else None
    pause = min(2 ** min(max(tries - 1, 0), 10), _LONGEST_BACKOFF_SECONDS)
    backs_off = Why("BackOff", f"{last.message} The next attempt follows in {pause} s.")
    return backs_off if waited < pause else None


def _serve(line: Sequence[Progress], going: Sequence[Progress], seen: Seen) -> Iterator[Progress]:
    member, places = seen.entrance, itertools.count(1)

    def queued(each: Progress, what: str, reason: str = QUEUED) -> Progress:
        place = next(places)
        why = Why(reason, f"Number {place} in the queue. It waits for {what.rstrip('.')}.")
        return replace(each, status=saying(each.status, "Pending", why, place))

    closed = _why_closed(member, seen)
    if closed or not (line and member and member.cluster and member.ray):
        yield from (queued(each, closed or "", AWAITING_HEAD) for each in line)
        return
    if _awaits_minimum(member.view, seen.now):
        yield from (queued(each, "the cluster's minWorkers") for each in line)
        return
    ray, room = member.ray, _room(member.cluster, member.ray, going, seen)
    taken, starts = _taken_ids(ray, going, seen), 0
    awaited: dict[str, str] = {}
    for each in line:
        job = _as_job(each.run, seen.now)
        what = next((awaited[need] for need in room.needs(job) if need in awaited), None)
        if not what and (lack := room.lack_of(job)):
            what = awaited[lack.need] = lack.text
        if what or starts == _MOST_STARTS:
            yield queued(each, what or "its turn")
            continue
        room.take(job)
        starts += 1
        taken.add(job_id := _free_id(each.run, taken))
        head, now = ray.head, timestamp(seen.now)
        attempt = Attempt(
            id=job_id, cluster=member.view.name, head=head.name, session=head.session, sent=now
        )
        status = saying(with_new_attempt(each.status, attempt, member), "Pending", SENT)
        yield Progress(each.run, status, (Order.SEND,))


def _room(cluster: Cluster, ray: Reading, going: Sequence[Progress], seen: Seen) -> Room:
    """Also an attempt that Ray does not show yet takes room, and one that may not have ended."""
    jobs = {job.id: job for job in ray.unfinished if marks.STOPS not in job.metadata}
    elsewhere = 0
    for each in going:
        attempt = each.status.attempts[-1]
        if attempt.session == ray.head.session:
            jobs.setdefault(attempt.id, _as_job(each.run, seen.now))
        else:
            elsewhere += 1
    # Their records were deleted while they were on their way.
    sent = {job_id for session, job_id in seen.just_sent if session == ray.head.session}
    elsewhere += sum(job_id not in ray.jobs and job_id not in jobs for job_id in sent)
    return Room(cluster, ray, list(jobs.values()), elsewhere, seen.now)


def _why_closed(member: Member | None, seen: Seen) -> str | None:
    if member is None:
        return "the cluster to have a head"
    if member.view.waker:
        return "the cluster to wake"
    if trouble := member.view.trouble or seen.refusal:
        return f"the cluster: {trouble}"
    is_fresh = member.cluster and member.ray and seen.now - member.ray.asked < _FRESH_SECONDS
    return None if is_fresh else "the head to answer"


def _awaits_minimum(view: ClusterView, now: float) -> bool:
    since = seconds_of(view.short_since)
    return since is not None and (view.is_growing or now - since < _LAUNCH_SECONDS)


def _as_job(run: Run, now: float) -> RayJob:
    return RayJob("", "PENDING", run.spec.entrypoint, submitted=now, resources=run.resources)


def _taken_ids(ray: Reading, going: Sequence[Progress], seen: Seen) -> set[str]:
    """Also an ended attempt that never reached Ray keeps its id: a job of that id is a stray."""
    recorded = (attempt for run in seen.runs for attempt in run.status.attempts)
    return {
        *ray.jobs,
        *(each.status.attempts[-1].id for each in going),
        *(attempt.id for attempt in recorded if attempt.session == ray.head.session),
    }


def _free_id(run: Run, taken: set[str]) -> str:
    """A Job's attempts go on from its entry's last, as a pod of chart 0.2.0 counts them too."""
    if series := run.notes.get(marks.SERIES):
        parts = (each.rpartition("-") for each in taken)
        numbers = (
            int(number) for stem, _, number in parts if stem == series and number.isdecimal()
        )
        return f"{series}-{max(numbers, default=0) + 1}"
    ids = itertools.chain([run.name], (f"{run.name}-{number}" for number in itertools.count(2)))
    return next(each for each in ids if each not in taken)
