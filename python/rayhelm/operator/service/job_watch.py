"""Counts the jobs on one member. It asks the GCS, since they run on when the dashboard does not."""

import asyncio
from collections.abc import Callable

from rayhelm.clients.gcs import GcsClient, GcsError, GcsTokenRefused
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.service.decide.seen import Work
from rayhelm.operator.service.head_token import HeadToken

_POLL_SECONDS = 2


class JobWatch:
    def __init__(
        self, context: Context, connect: Callable[[str | None], GcsClient], token: HeadToken
    ) -> None:
        self.work: Work | None = None
        """None unless the last count was answered."""
        self._context = context
        self._connect = connect
        self._token = token
        self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        now = self._context.env.now
        job_seen = now()
        while True:
            asked, token = now(), self._token()
            gcs = self._connect(token)
            try:
                jobs, drivers = await gcs.jobs_and_drivers()
            except GcsError as error:
                self.work, job_seen = None, now()
                if isinstance(error, GcsTokenRefused):
                    self._token.refused(token)
            else:
                job_seen = now() if jobs else job_seen
                self.work = Work(sorted(jobs), drivers, asked, job_seen)
            finally:
                await gcs.close()
            await asyncio.sleep(_POLL_SECONDS)
