"""Says why work waits for a worker, in the operator's words, and whose work it may be."""

from contextlib import suppress
from dataclasses import dataclass, field

from rayhelm.api.status import Waiting
from rayhelm.clients.dashboard import RayJob
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.output import Output
from rayhelm.sdk.target import Target, status_of


@dataclass
class WaitingNotes:
    target: Target
    cluster: str
    output: Output
    _told: set[tuple[str, str]] = field(default_factory=set, init=False)

    def tell(self, job: RayJob | None = None) -> None:
        """`job` is the run's record in Ray, where the caller can see that."""
        with suppress(UserError):
            waiting = status_of(self.target.cluster(self.cluster)).waiting
            self._told &= {(each.demand, each.reason) for each in waiting}
            for each in waiting:
                if (each.demand, each.reason) not in self._told and (note := _note(each, job)):
                    self._told.add((each.demand, each.reason))
                    self.output.say(note)


def _note(waiting: Waiting, job: RayJob | None) -> str | None:
    """Ray does not say whose demand it is, but a job that has no driver has no tasks."""
    if job and job.status == "RUNNING" and not job.has_driver:
        return None
    if job and job.status == "PENDING" and (needs := job.metadata.get(names.NEEDS)):
        note = f"The entrypoint needs {needs}, for which work waits: {waiting.message}"
        return note if waiting.demand == needs else None
    what = f"{waiting.count} x {waiting.demand}"
    return f"This run or other work on the cluster waits for {what}: {waiting.message}"
