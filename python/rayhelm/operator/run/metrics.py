"""The metrics of runs."""

from typing import NamedTuple

from prometheus_client import Counter, Gauge, Histogram

from rayhelm.api.run import RunStatus
from rayhelm.api.times import seconds_of
from rayhelm.operator.run.decide import Decision
from rayhelm.operator.shared.status_metrics import Samples, StatusMetrics

Place = tuple[str, str]
_CLUSTER = ("namespace", "cluster")
_FINISHED = Counter("rayhelm_runs_finished", "Runs that have ended.", (*_CLUSTER, "state"))
_WAIT_SECONDS = Histogram(
    "rayhelm_run_wait_seconds",
    "Time from a run's creation until its entrypoint began.",
    _CLUSTER,
    buckets=(2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600),
)
_LAST_FAILURE = Gauge(
    "rayhelm_run_last_failure_timestamp_seconds",
    "When a run last failed or timed out.",
    (*_CLUSTER, "job_name"),
)
_GAUGES = {
    "runs_queued": ("Runs that wait to be sent to Ray.", _CLUSTER),
    "runs_active": ("Runs that have an attempt in Ray.", _CLUSTER),
    "runs_blocked": ("Runs whose entrypoints hold what tasks wait for.", _CLUSTER),
    "run_longest_wait_seconds": ("Of the runs whose entrypoint has not begun.", _CLUSTER),
}
# An alert on a failure lasts an hour, also when its cluster has gone to sleep.
_KEPT_SECONDS = 2 * 3600


class _Counts(NamedTuple):
    runs_queued: int
    runs_active: int
    runs_blocked: int
    run_longest_wait_seconds: float


def _samples(counts: _Counts) -> Samples:
    yield from ((name, (), value) for name, value in counts._asdict().items())


_QUEUES = StatusMetrics(_GAUGES, _samples).statuses
_left_at: dict[Place, float] = {}


def tell(place: Place, decision: Decision, now: float) -> None:
    statuses = [each.status for each in decision.runs]
    unbegun = (x.queued for x in statuses if x.state == "Pending" and x.queued and not x.started)
    _left_at.pop(place, None)
    _QUEUES[place] = _Counts(
        sum(each.waits for each in decision.runs),
        sum(bool(each.open_attempt) for each in statuses),
        sum(each.reason == "Blocked" for each in statuses),
        max(now - (seconds_of(min(unbegun, default=None)) or now), 0),
    )


def count(place: Place, before: RunStatus, status: RunStatus, job_name: str) -> None:
    if status.started and not before.started:
        waited = (seconds_of(status.started) or 0) - (seconds_of(status.queued) or 0)
        _WAIT_SECONDS.labels(*place).observe(max(waited, 0))
    if status.is_final and not before.is_final:
        _FINISHED.labels(*place, status.state).inc()
        if status.state in ("Failed", "TimedOut"):
            _LAST_FAILURE.labels(*place, job_name).set(seconds_of(status.ended) or 0)


def leave(place: Place, now: float) -> None:
    _QUEUES.pop(place, None)
    _left_at[place] = now
    for old in [each for each, left in _left_at.items() if now - left > _KEPT_SECONDS]:
        del _left_at[old]
        for metric in (_FINISHED, _WAIT_SECONDS, _LAST_FAILURE):
            metric.remove_by_labels(dict(zip(_CLUSTER, old, strict=True)))
