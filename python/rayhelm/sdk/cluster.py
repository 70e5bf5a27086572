"""One cluster or service, as the Python API gives it out."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, Unpack

from rayhelm.clients.kube import Json
from rayhelm.errors import Busy
from rayhelm.jobs.output import Output
from rayhelm.sdk import suspension
from rayhelm.sdk.history import RunFilter
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.logged import Logged
from rayhelm.sdk.notebook import Listing, Row
from rayhelm.sdk.run import Run, list_runs
from rayhelm.sdk.run_options import (
    Command,
    RunOptions,
    Variables,
    checked_name,
    request_of,
    variables,
)
from rayhelm.sdk.spending import Cost, Period, cost_per_hour, statements
from rayhelm.sdk.status import Status, status_report, statuses
from rayhelm.sdk.submitter import Submitter
from rayhelm.sdk.target import Target
from rayhelm.sdk.text import printable
from rayhelm.sdk.times import Moment

if TYPE_CHECKING:
    from rayhelm.sdk.connection import Connection

_MOST_WORK_NAMED = 10


class Cluster:
    """A handle on a RayCluster or a RayService. Only `submit`, `start_job` and `connect` wake it.

    The modules that reach a head take long to load, so the methods that need them import them.
    """

    def __init__(self, target: Target, found: Json, output: Output | None = None) -> None:
        self.name: str = found["metadata"]["name"]
        self.namespace: str = found["metadata"]["namespace"]
        self._target, self._found = target.of(found), found
        self._output = output or Logged()

    def status(self) -> Status:
        return statuses(self._target, self.name)[0]

    def submit(self, command: Command, **options: Unpack[RunOptions]) -> Run:
        """Puts a run in the queue, and returns at once."""
        request = request_of(command, options, self._output, self.name)
        return self._run(Submitter(self._target, self._output).submit(request))

    def start_job(self, job: str, *, name: str | None = None, env: Variables | None = None) -> Run:
        """Starts an entry of the values' `jobs` now."""
        submitter, inputs = Submitter(self._target, self._output), Inputs(variables(env or {}))
        return self._run(submitter.start_entry(job, self.name, checked_name(name), inputs))

    def runs(
        self,
        *,
        state: str | Iterable[str] | None = None,
        user: str | Iterable[str] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Run]:
        """Oldest first."""
        wanted = RunFilter.of(state, user, since, until)
        return list_runs(self._target, self.name, wanted, self._output)

    def serve_logs(
        self, application: str | None = None, deployment: str | None = None, tail: int | None = None
    ) -> str:
        """What Serve's replicas have printed by now. Each line begins with its replica."""
        from rayhelm.sdk.serve_logs import ServeLogs

        log = io.BytesIO()
        ServeLogs(self._target, self.name, application, deployment).copy(Logged(log), tail=tail)
        return log.getvalue().decode(errors="replace")

    def cost(
        self,
        *,
        by: Literal["run", "user", "job"] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Cost:
        [cost], notes = statements(self._target, self.name, Period.of(since, until), by)
        return cost.model_copy(update={"notes": [*cost.notes, *notes]})

    def promote(self, *, canary: str | None = None) -> str:
        """Lets the canary go on, and returns its cluster's name before it has all requests.

        Raises `NotFound` if there is none, or if it is another than `canary` names.
        """
        from rayhelm.sdk.promotion import promote

        return promote(self._target, self.name, canary)

    def suspend(self, *, force: bool = False) -> bool:
        """Removes all pods. Raises `Busy` if that would end work. False if it was suspended."""
        from rayhelm.sdk.survey import work_of

        found = suspension.find(self._target, self.name)
        was_suspended = suspension.is_suspended(found)
        if not (force or was_suspended) and (work := work_of(self._target, found)):
            raise self._busy(work)
        suspension.set_suspended(self._target, found, True, self._output)
        return not was_suspended

    def resume(self) -> bool:
        """Returns before the head is ready. False if it was not suspended."""
        found = suspension.find(self._target, self.name)
        suspension.set_suspended(self._target, found, False, self._output)
        return suspension.is_suspended(found)

    @contextmanager
    def connect(self, *, timeout: float = 120) -> Iterator["Connection"]:
        """Inside this block, `ray.init()` finds the cluster. Leaving it shuts that Ray down.

        `timeout` is how many seconds to wait for a head.
        """
        from rayhelm.sdk.connection import connected
        from rayhelm.sdk.head import Head
        from rayhelm.sdk.local_ray import pointed_at
        from rayhelm.sdk.versions import this_python

        head = Head(self._target, self.name, timeout, output=self._output)
        with connected(head, this_python) as connection, pointed_at(connection):
            yield connection

    def __repr__(self) -> str:
        return f"<Cluster {self.name} in namespace {self.namespace}>"

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()

    def _row(self) -> Row:
        """As it was when it was listed."""
        status = status_report(self._found)
        return {
            "Cluster": self.name,
            "Namespace": self.namespace,
            "Phase": status.phase,
            "Workers": status.workers.ready,
            "Cost an hour": status.bill and f"{cost_per_hour(status.bill):g}",
            "Trouble": status.trouble or status.failing_minimum,
        }

    def _run(self, record: Json) -> Run:
        return Run(self._target, record, self._output)

    def _busy(self, work: list[str]) -> Busy:
        named, more = work[:_MOST_WORK_NAMED], len(work) - _MOST_WORK_NAMED
        lines = list(map(printable, named))
        lines += [f"and {more} more"] * (more > 0)
        busy = Busy("\n  ".join([f"Suspending {self.name} would end:", *lines]))
        busy.add_note("Pass force=True to go ahead.")
        return busy


def list_clusters(target: Target) -> Listing[Cluster]:
    return Listing(Cluster(target, each) for each in target.listed())
