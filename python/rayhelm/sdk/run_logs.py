"""Shows or follows a run's log, from the place that has most of it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from rayhelm.api import run_marks
from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube import Json, MissingRight, annotations
from rayhelm.errors import RayhelmError
from rayhelm.jobs.follow import Follower, ending
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.news import News
from rayhelm.jobs.output import Output
from rayhelm.sdk import records
from rayhelm.sdk.heads import Heads
from rayhelm.sdk.job_logs import JobPods
from rayhelm.sdk.record_watch import RecordWatch
from rayhelm.sdk.target import Target


def copy(watch: RecordWatch, output: Output, follow: bool) -> int:
    """With `follow` it goes on until the run ends, and returns its exit code. Otherwise 0."""
    if follow:
        with following(watch, output) as carry_on:
            return carry_on()
    assert watch.record
    show(watch.target, watch.record, output)
    return 0


def show(target: Target, record: Json, output: Output) -> None:
    news = records.news_of(record)
    with closing(Heads(target)) as heads:
        if _is_whole_in_ray(heads, news):
            Follower(heads, output).show(news)
            _show_stored(target, record, output, only_last_words=True)
        elif not (_show_stored(target, record, output) or _show_kept_copy(target, record, output)):
            Follower(heads, output).show(news)
    output.release()


@contextmanager
def following(
    watch: RecordWatch, output: Output, job_uid: str | None = None
) -> Iterator[Callable[[], int]]:
    """A call follows the run and returns its exit code. After Ctrl-C, another carries on.

    The log comes from a Job's pods if `job_uid` is given, or if Ray is out of reach.
    """
    with closing(Heads(watch.target)) as heads:
        yield _follower(heads, watch, output, job_uid)


def _follower(
    heads: Heads, watch: RecordWatch, output: Output, job_uid: str | None
) -> Callable[[], int]:
    record = watch.record
    if record and not job_uid:
        if watch.news.is_final and watch.news.has_last_log:
            return partial(_show_ended, watch.target, record, output)
        of_job = run_marks.job_uid(annotations(record))
        if of_job and not _can_reach(heads, record["spec"]["cluster"]):
            job_uid = of_job
    if job_uid:
        return partial(_follow_pods, JobPods(watch.target, job_uid, output), watch)
    follower = Follower(heads, output)
    if output.holds_back and not watch.news.is_final:
        follower.catch_up(watch.news)
        output.release()
    return lambda: _code(follower.follow(watch))


def _show_ended(target: Target, record: Json, output: Output) -> int:
    news = records.news_of(record)
    show(target, record, output)
    output.say(ending(news))
    return _code(news)


def _follow_pods(pods: JobPods, watch: RecordWatch) -> int:
    news, was_shown = pods.follow(watch)
    if not was_shown:
        Follower(_no_head, pods.output).follow(watch)
    elif pods.has_gap:
        pods.output.warn(
            f"Lines may be missing above. `rayhelm logs {news.name}` shows all of them, for as "
            "long as Ray has them."
        )
    return _code(news)


def _is_whole_in_ray(heads: Heads, news: News) -> bool:
    attempts = news.attempts
    logs = (LogCopy(heads, each, lambda _: None) for each in attempts if each.started)
    return bool(attempts) and attempts[0].number == 1 and all(log.is_in_ray() for log in logs)


def _show_stored(
    target: Target, record: Json, output: Output, only_last_words: bool = False
) -> bool:
    if not record.get("status", {}).get("storage"):
        return False
    # Only here, because the models would slow the start of every run.
    from rayhelm.sdk.storage import show_log

    return show_log(target, record, output, only_last_words)


def _show_kept_copy(target: Target, record: Json, output: Output) -> bool:
    """From a place that outlives the head, and holds more than the record. False without one."""
    job_uid = run_marks.job_uid(annotations(record))
    with suppress(MissingRight):
        if job_uid and (pods := JobPods(target, job_uid, output)).show():
            if pods.has_gap:
                # Last, where the reader of a long log sees it.
                name = records.id_of(record)
                output.warn(f"This is not the whole log of {name}, nor can Ray give that.")
            return True
    return False


def _can_reach(heads: Heads, cluster: str) -> bool:
    try:
        heads(cluster).session()
    except RayhelmError:
        return False
    return True


def _no_head(_cluster: str) -> Dashboard:
    raise RayhelmError("The Job has no pod that shows it.")


def _code(news: News) -> int:
    return int(news.status["exitCode"])
