"""One run, and what can be done to it."""

from starlette.requests import Request
from starlette.responses import Response

from rayhelm.api import run_marks
from rayhelm.api.run import FINAL_STATES
from rayhelm.clients.kube import annotations
from rayhelm.errors import NotFound
from rayhelm.sdk.history import summaries
from rayhelm.sdk.record_watch import no_operator
from rayhelm.sdk.run import Run
from rayhelm.sdk.submitter import why_not_repeatable
from rayhelm.ui.formats import link
from rayhelm.ui.render import Context
from rayhelm.ui.state import state_of

_WATCH_SECONDS = 2


def view(request: Request) -> tuple[str, Context]:
    fleet = state_of(request).fleet
    record = fleet.run(**request.path_params)
    status, uid = record.get("status", {}), record["metadata"]["uid"]
    # Its place follows from the others in the queue.
    queued = [x for x in fleet.runs.objects() if x.get("status", {}).get("place")]
    run = summaries([record, *(x for x in queued if x["metadata"]["uid"] != uid)])[0]
    first = (status.get("earlierAttempts") or 0) + 1
    return "run.html", {
        "run": run,
        "name": record["metadata"]["name"],
        "uid": uid,
        "spec": record["spec"],
        "why_not_again": why_not_repeatable(record),
        "has_ended": run.state in FINAL_STATES,
        "stopped_by": annotations(record).get(run_marks.STOP),
        "no_operator": fleet.is_unserved(record) and no_operator(fleet.target(run.namespace)),
        "attempts": list(enumerate(status.get("attempts", []), first)),
    }


def stop(request: Request) -> Response:
    _meant(request).stop(wait=False)
    return Response(status_code=204)


def rerun(request: Request) -> Response:
    new, runs = _meant(request).rerun(), state_of(request).fleet.runs
    runs.wait_until(lambda: runs.get(new.namespace, new.id), _WATCH_SECONDS)
    return Response(status_code=201, headers={"Location": link("runs", new.namespace, new.id)})


def _meant(request: Request) -> Run:
    """The run that the user saw, and not a later one of its name."""
    fleet = state_of(request).fleet
    record = fleet.run(**request.path_params)
    if record["metadata"]["uid"] != request.query_params.get("uid"):
        raise NotFound("That run has been deleted, and another has its name. Nothing was done.")
    return Run(fleet.target(record["metadata"]["namespace"]), record)
