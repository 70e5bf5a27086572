"""Counts the jobs on one member. It asks the GCS, since they run on when the dashboard does not."""

import asyncio
from dataclasses import dataclass

from rayhelm.clients.gcs import GcsError
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.service.decide.seen import Work
from rayhelm.operator.shared.activity import UNKNOWN, Activity, Unknown
from rayhelm.operator.shared.head_token import HeadGcs

_POLL_SECONDS = 2


@dataclass(eq=False)
class JobWatch(Background):
    gcs: HeadGcs
    work: Work | Unknown = UNKNOWN

    async def _run(self) -> None:
        now = self.context.env.now
        job_seen = now()
        try:
            while True:
                asked = now()
                try:
                    async with self.gcs.client() as client:
                        use = await client.use(with_all_jobs=True)
                except GcsError:
                    self.work, job_seen = UNKNOWN, now()
                else:
                    job_seen = now() if use.jobs else job_seen
                    self.work = Work(Activity(use=use), asked, job_seen)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            await self.gcs.close()
