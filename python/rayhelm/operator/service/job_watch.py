"""Counts the jobs on one member. It asks the GCS, since they run on when the dashboard does not."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from rayhelm.clients.gcs import GcsClient, GcsError, GcsTokenRefused
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.service.decide.seen import Work
from rayhelm.operator.shared.activity import UNKNOWN, Activity, Unknown
from rayhelm.operator.shared.head_token import HeadToken

_POLL_SECONDS = 2


@dataclass(eq=False)
class JobWatch(Background):
    connect: Callable[[str | None], GcsClient]
    token: HeadToken
    work: Work | Unknown = UNKNOWN

    async def _run(self) -> None:
        now = self.context.env.now
        job_seen = now()
        while True:
            asked, token = now(), self.token()
            gcs = self.connect(token)
            try:
                use = await gcs.use(with_all_jobs=True)
            except GcsError as error:
                self.work, job_seen = UNKNOWN, now()
                if isinstance(error, GcsTokenRefused):
                    self.token.refused(token)
            else:
                job_seen = now() if use.jobs else job_seen
                self.work = Work(Activity(use=use), asked, job_seen)
            finally:
                await gcs.close()
            await asyncio.sleep(_POLL_SECONDS)
