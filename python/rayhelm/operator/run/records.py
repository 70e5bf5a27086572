"""Writes the records: their statuses and Events, their making, and their leaving the watch."""

from collections.abc import Mapping

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.model import History
from rayhelm.api.run import RunStatus
from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import RAYRUNS, SECRETS, ApiError, Json
from rayhelm.operator.run import metrics
from rayhelm.operator.run.decide.progress import ENDINGS, FREE, changed
from rayhelm.operator.run.decide.seen import Run, Seen
from rayhelm.operator.run.inputs import own_secret
from rayhelm.operator.run.masks import Masks
from rayhelm.operator.run.watches import cluster_of
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.runtime.events import EventRecorder

_NEWS_SECONDS, _DETAIL_SECONDS = 1, 30


class Records:
    def __init__(self, context: LoopContext, masks: Masks, release: str | None) -> None:
        """`release` is for the records of a cluster that no release has made."""
        self._context, self._masks, self._release = context, masks, release
        self._place = context.api.namespace, cluster_of(context.key)
        self._written_at: dict[str, float] = {}

    def is_due(self, run: Run, status: RunStatus) -> bool:
        """A change of place, cost or log is not worth a write each time."""
        if status is run.status or status == run.status:
            return False
        waited = self._context.env.monotonic() - self._written_at.get(run.uid, -_DETAIL_SECONDS)
        details = {"cost": status.cost, "cost_by_day": status.cost_by_day, "log": status.log}
        with_details = changed(run.status, **details)
        with_news = changed(with_details, place=status.place, message=status.message)
        if status.is_final or with_news != status:
            return True
        if with_details != status:
            return waited >= max(_NEWS_SECONDS, status.place or 0)
        return waited >= _DETAIL_SECONDS or _is_first(run, status)

    async def write(self, run: Run, status: RunStatus, seen: Seen) -> bool:
        """Only over the very version that the decision saw. Returns whether it is stored."""
        context = self._context
        plain = self._masks.status(run, status.model_dump(by_alias=True, exclude_none=True))
        self._written_at[run.uid] = context.env.monotonic()
        try:
            await context.api.set_status(RAYRUNS, self._reference(run), plain, run.version)
        except ApiError as error:
            if not is_transient(error):
                raise
            return False
        job = seen.job_of(run)
        metrics.count(self._place, run.status, status, job.labels.get(marks.JOB, "") if job else "")
        self._tell(run, RunStatus.model_validate(plain))
        return True

    async def create(
        self, name: str, spec: Json, own_labels: Mapping[str, str], notes: Json
    ) -> Json:
        namespace, cluster = self._place
        metadata = {
            "name": name,
            "namespace": namespace,
            "labels": {marks.CLUSTER: cluster, **own_labels},
            "annotations": notes,
        }
        manifest = RAYRUNS.manifest(metadata, {**spec, "cluster": cluster})
        return await self._context.api.create(RAYRUNS, manifest)

    async def file_away(self, run: Run, seen: Seen) -> bool:
        """Removes a finished run's Secret, and labels it as history. Returns whether it has."""
        api, ended = self._context.api, seconds_of(run.status.ended) or seen.now
        if secret := await own_secret(api, run):
            linger = run.notes.get(marks.OWN_CLUSTER, "")
            if linger.isdecimal() and seen.members and seen.now < ended + int(linger):
                return False
            await api.delete(
                SECRETS, secret["metadata"]["name"], secret["metadata"]["uid"], None, None
            )
        member = seen.entrance or next(iter(seen.members.values()), None)
        history = member.cluster.spec.history if member and member.cluster else History()
        own = {
            marks.FINISHED: str(int(ended)),
            marks.KEEP_DAYS: str(history.days),
            marks.KEEP_RUNS: str(history.runs),
            # A run may name a cluster that could never exist.
            marks.CLUSTER: labels.kebab(seen.name)[:63].strip("-") if not member else seen.name,
        }
        if marks.OF_JOB not in run.notes and (release := self.release_of(seen)):
            own[labels.RELEASE] = release
        await api.patch(RAYRUNS, run.name, run.uid, {"labels": own})
        return True

    def release_of(self, seen: Seen) -> str | None:
        return next((each.view.release for each in seen.members.values()), None) or self._release

    def keep_only(self, uids: set[str]) -> None:
        self._written_at = {uid: at for uid, at in self._written_at.items() if uid in uids}

    def record_event(self, run: Run, reason: str, message: str, *, warning: bool) -> None:
        context = self._context
        recorder = EventRecorder(context.env, context.api, self._reference(run), context.redactor)
        recorder.record(reason, message, warning=warning)

    def _tell(self, run: Run, status: RunStatus) -> None:
        before, last = run.status, status.attempts[-1] if status.attempts else None
        has_failed = last and before.open_attempt and last.ended and last.reason not in FREE
        if status.is_final and not before.is_final:
            is_bad = status.state in ("Failed", "TimedOut")
            self.record_event(run, status.reason or "", status.message or "", warning=is_bad)
        elif last and has_failed and last.reason not in ENDINGS:
            self.record_event(run, last.reason or "", last.message or "", warning=True)
        elif status.reason == "Blocked" != before.reason:
            self.record_event(run, "Blocked", status.message or "", warning=True)

    def _reference(self, run: Run) -> Json:
        return RAYRUNS.manifest({"name": run.name, "namespace": self._place[0], "uid": run.uid}, {})


def _is_first(run: Run, status: RunStatus) -> bool:
    """The first lines of a log are stored soon, in case that head and operator go together."""
    return bool(status.log and not run.status.log)
