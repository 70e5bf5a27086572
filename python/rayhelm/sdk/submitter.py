"""Starts a run and follows it to its end: a command, or an entry of the values' `jobs`."""

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from rayhelm.clients.dashboard import DashboardError, Submission
from rayhelm.clients.kube import ApiError
from rayhelm.errors import UserError
from rayhelm.jobs.follow import LOST, STOPPED, finish_log, follow, outcome_of
from rayhelm.jobs.link import Link
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB, Package
from rayhelm.jobs.stoppers import stop_and_wait
from rayhelm.sdk import chart_jobs
from rayhelm.sdk.head import Head
from rayhelm.sdk.job_logs import Follower, NeverBegan
from rayhelm.sdk.reach import DashboardLink, reach
from rayhelm.sdk.target import Target
from rayhelm.sdk.waiting import WaitingNotes

FIRST_HEAD_SECONDS = 600


@dataclass(frozen=True)
class Submitter:
    """Its methods return the run's exit code. With `detach` they write its id, and return 0."""

    target: Target
    output: Output
    patience_seconds: float
    detach: bool

    def run_command(
        self, cluster: str, submission: Submission, package: Package | None, is_own_cluster: bool
    ) -> int:
        first = FIRST_HEAD_SECONDS if self.patience_seconds == math.inf else self.patience_seconds
        with reach(Head(self.target, cluster, first), self.output, first) as link:
            if package:
                submission = _upload(link, package, submission)
            run_id, outages = f"{cluster}-{secrets.token_hex(4)}", link.outages
            try:
                return self._submit(link, run_id, submission)
            except UserError as error:
                # At the first try, a refusal is of the submission itself.
                is_refused = isinstance(error, DashboardError) and link.outages == outages
                if is_refused or is_own_cluster:
                    raise
                raise _left_behind(run_id, error) from error

    def run_entry(self, entry: str, cluster: str | None) -> int:
        target, output, patience = self.target, self.output, self.patience_seconds
        job = chart_jobs.start(target, entry, cluster, target.user())
        run_id = job["metadata"]["name"]
        try:
            self._announce(run_id)
            return 0 if self.detach else Follower(target, job, output).follow(patience)
        except KeyboardInterrupt:
            return self._interrupted(run_id, lambda: chart_jobs.stop(target, job, output, patience))
        except NeverBegan as error:
            # Or it would run later, beside the run with which the caller repeats this one.
            try:
                done = chart_jobs.withdraw(target, job)
            except ApiError as refusal:
                raise UserError(f"{error}\n{run_id} may still run later: {refusal}") from refusal
            raise UserError(f"{error}\nIt had not begun, and its Job is {done}.") from error
        except UserError as error:
            raise _left_behind(run_id, error) from error

    def _submit(self, link: DashboardLink, run_id: str, submission: Submission) -> int:
        log = LogCopy(link.dashboard, self.output.write)

        def stop() -> None:
            stop_and_wait(link, run_id, self.patience_seconds)
            finish_log(link, link.job(run_id), log)

        try:
            link.submit(run_id, submission)
            self._announce(run_id)
            if self.detach:
                return 0
            link.head.brings_work, link.patience_seconds = False, self.patience_seconds
            waiting = WaitingNotes(self.target, link.head.cluster, self.output)
            job = link.job(run_id)
            outcome = outcome_of(link, follow(link, job, log, waiting.tell)) if job else LOST
        except KeyboardInterrupt:
            return self._interrupted(run_id, stop)
        self.output.say(f"{run_id} {outcome.reason}.")
        return outcome.exit_code

    def _announce(self, run_id: str) -> None:
        if self.detach:
            self.output.write(f"{run_id}\n".encode())
        else:
            self.output.say(f"Started {run_id}. Ctrl-C stops it.")

    def _interrupted(self, run_id: str, stop: Callable[[], None]) -> int:
        self.output.say(f"Stopping {run_id}. A second Ctrl-C leaves without waiting for that.")
        stop()
        self.output.say(f"{run_id} {STOPPED.reason}.")
        return STOPPED.exit_code


def _upload(link: Link, package: Package, submission: Submission) -> Submission:
    size, last_note = len(package.archive), time.monotonic()

    def on_sent(sent: int) -> None:
        nonlocal last_note
        if sent == size or time.monotonic() - last_note >= 2:
            last_note = time.monotonic()
            link.say(f"Uploaded {100 * sent // size}% of {size / MIB:.1f} MiB.")

    return link.call(lambda dashboard: package.send(dashboard, submission, on_sent))


def _left_behind(run_id: str, error: UserError) -> UserError:
    return UserError(f"{error}\nHow {run_id} ends is not known. Try `rayhelm logs -f {run_id}`.")
