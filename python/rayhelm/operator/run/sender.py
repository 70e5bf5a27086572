"""Sends attempts to Ray, each only just after its id has been stored in the run's record."""

import asyncio
import math
from dataclasses import dataclass, field
from functools import partial

from rayhelm.api.keys import value_at
from rayhelm.clients.dashboard import (
    Dashboard,
    DashboardError,
    NotConnected,
    Submission,
    TokenRefused,
)
from rayhelm.clients.kube import ApiError
from rayhelm.errors import RayhelmError
from rayhelm.jobs.package import Package
from rayhelm.operator.run.decide.progress import Progress
from rayhelm.operator.run.decide.seen import Delivery, Run, Seen, Why
from rayhelm.operator.run.inputs import Input, InputMissing, read_files, read_input, submission_of
from rayhelm.operator.run.observe import selected_member
from rayhelm.operator.run.records import Records
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import LoopContext

_RETRY_SECONDS, _RESEND_SECONDS, _OPEN_SECONDS = 1, 2, 1.5
# A Secret follows its run within a moment. So long the run keeps its turn, and then its chance.
_FOLLOW_SECONDS, _INPUT_SECONDS = 3, 300
# By then a reading of the head shows a job, also one that no record names any more.
_SHOWN_SECONDS = 6
_FOLDER_LOST = Why(
    "FolderLost",
    "Its folder was too large for a Secret, and has gone with the head that held it. Start the "
    "run again. With `storage` on the cluster, such a folder outlives the head.",
)


def package_of(run: Run) -> str | None:
    """The name of a working directory that only the head has."""
    folder = str(value_at(run.spec.runtime_env, ("working_dir",)))
    return folder.removeprefix("gcs://") if folder.startswith("gcs://") else None


@dataclass(eq=False)
class Sender:
    context: LoopContext
    records: Records
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    _sent_at: dict[tuple[str, str], float] = field(default_factory=dict)
    _open_until: float = 0
    _refusal: tuple[str, float] = "", -math.inf

    @property
    def refusal(self) -> str | None:
        return self._refusal[0] if self.context.env.now() < self._refusal[1] else None

    def just_sent(self) -> frozenset[tuple[str, str]]:
        since = self.context.env.now() - _SHOWN_SECONDS
        self._sent_at = {key: time for key, time in self._sent_at.items() if time > since}
        return frozenset(self._sent_at)

    async def send(self, each: Progress, seen: Seen, dashboard: Dashboard) -> bool:
        """Returns whether the next in the queue may follow."""
        run = each.run
        try:
            submission = await self._prepare(each, seen, dashboard)
            if submission is None:
                return self._set_aside(run, _FOLDER_LOST, is_hopeless=True)
            if not (await self._is_open(each, seen) and await self._store(each, seen)):
                return False
            # The write may have taken long.
            if self.context.env.now() > self._open_until and not await self._is_open(each, seen):
                return False
        except ApiError as error:
            if is_transient(error):
                return self._refuse(str(error))
            return self._set_aside(run, Why("ApiRefused", str(error)))
        except DashboardError as error:
            return self._refuse(str(error))
        except InputMissing as error:
            is_late = not seen.job_of(run) and seen.now - run.created > _INPUT_SECONDS
            return self._set_aside(run, Why("InputMissing", str(error)), is_hopeless=is_late)
        except RayhelmError as error:
            return self._set_aside(run, Why("InvalidInput", str(error)), is_hopeless=True)
        return await self._submit(each, dashboard, submission)

    async def _prepare(self, each: Progress, seen: Seen, dashboard: Dashboard) -> Submission | None:
        """All that can fail before the attempt exists. None if the head has lost the folder."""
        run, job, call = each.run, seen.job_of(each.run), self.context.pools.calls.run
        given = await self._input_of(run)
        files = await read_files(self.context.api, job) if job else {}
        submission = submission_of(run, each.status, given, files)
        if package := Package.of(files) if files else given.package:
            return await call(partial(package.send, dashboard, submission))
        if (name := package_of(run)) and not await call(partial(dashboard.keep_package, name)):
            return None
        return submission

    async def _input_of(self, run: Run) -> Input:
        while True:
            try:
                return await read_input(self.context.api, run)
            except InputMissing:
                if not 0 <= self.context.env.now() - run.created < _FOLLOW_SECONDS:
                    raise
            await asyncio.sleep(0.03)

    async def _store(self, each: Progress, seen: Seen) -> bool:
        run, key = each.run, each.status.attempts[-1].key
        # The write may land although it fails, and the attempt must then cost no retry.
        stored, unsent = run.status.open_attempt, seen.delivery_of(run).unsent
        is_new = not stored or stored.key != key
        self.deliveries[run.uid] = Delivery(unsent=unsent | {key} if is_new else unsent)
        return await self.records.write(run, each.status, seen)

    async def _submit(self, each: Progress, dashboard: Dashboard, submission: Submission) -> bool:
        run, attempt, now = each.run, each.status.attempts[-1], self.context.env.now
        unsent = self.deliveries[run.uid].unsent
        self.deliveries[run.uid] = Delivery(math.inf)
        try:
            await self.context.pools.calls.run(partial(dashboard.submit, attempt.id, submission))
        except DashboardError as error:
            if error.status in (400, 413):
                refused = Why("Refused", f"Ray refused it. {error}")
                self.deliveries[run.uid] = Delivery(math.inf, unsent, refused, is_hopeless=True)
                return True
            had_no_effect = isinstance(error, NotConnected | TokenRefused)
            if not had_no_effect:
                self._sent_at[attempt.key] = now()
            self.deliveries[run.uid] = Delivery(
                now() + _RESEND_SECONDS, unsent if had_no_effect else frozenset()
            )
            return self._refuse(str(error))
        self._sent_at[attempt.key] = now()
        self.deliveries[run.uid] = Delivery(now() + _RESEND_SECONDS)
        return True

    async def _is_open(self, each: Progress, seen: Seen) -> bool:
        """Not from a cache, since a head may go a few seconds after its Service has turned away."""
        self._open_until = self.context.env.now() + _OPEN_SECONDS
        if await selected_member(self.context.api, seen.name) != each.status.attempts[-1].cluster:
            return self._refuse("Its head is about to be replaced, or to sleep.")
        is_fresh = self.context.env.now() <= self._open_until
        return is_fresh or self._refuse("The Kubernetes API server answers too slowly.")

    def _refuse(self, why: str) -> bool:
        self._refusal = why, self.context.env.now() + _RETRY_SECONDS
        self.context.wake()
        return False

    def _set_aside(self, run: Run, why: Why, *, is_hopeless: bool = False) -> bool:
        retry_at = self.context.env.now() + _RETRY_SECONDS
        unsent = self.deliveries.get(run.uid, Delivery()).unsent
        self.deliveries[run.uid] = Delivery(retry_at, unsent, why, is_hopeless)
        self.context.wake()
        return True
