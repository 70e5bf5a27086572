"""One cluster or service: its workers, what waits, its runs and its Events."""

from functools import partial

from starlette.requests import Request

from rayhelm.clients.kube import Json
from rayhelm.sdk import records
from rayhelm.sdk.owners import service_of
from rayhelm.sdk.serve_logs import ServeLogs
from rayhelm.sdk.spending import cost_per_hour
from rayhelm.sdk.status import Status
from rayhelm.ui import live
from rayhelm.ui.concerns import concerns_of
from rayhelm.ui.fleet import Fleet, problems_of
from rayhelm.ui.render import Context
from rayhelm.ui.replica_list import ReplicaList
from rayhelm.ui.state import state_of
from rayhelm.ui.views.runs import rows_of

_MOST_EVENTS = 15
_EVENTS_SECONDS = 0.2


def view(request: Request) -> tuple[str, Context]:
    fleet = state_of(request).fleet
    cluster = fleet.cluster(**request.path_params)
    status = fleet.status(cluster)
    runs = [
        each
        for each in fleet.runs.objects()
        if each["metadata"]["namespace"] == status.namespace and records.is_on(each, status.name)
    ]
    failures = [status.last_failure, status.head.last_failure]
    return "cluster.html", {
        "status": status,
        "service": service_of(cluster),
        "concerns": list(concerns_of(status)),
        "cost_per_hour": cost_per_hour(status.bill) if status.bill else None,
        "failures": [x for n, x in enumerate(failures) if x and x not in failures[:n]],
        "runs": rows_of(runs),
        "runs_problem": next(problems_of(fleet.runs), None),
        "replica_list": _replica_list(request, status) if status.serve else None,
        **_events(fleet, status, is_opening=not live.is_update(request)),
    }


def replica(request: Request) -> tuple[str, Context]:
    namespace, name, chosen = request.path_params.values()
    fleet = state_of(request).fleet
    status = fleet.status(fleet.cluster(namespace, name))
    replicas = _replica_list(request, status).replicas or []
    known = next((each for each in replicas if each.id == chosen), None)
    return "replica.html", {"status": status, "id": chosen, "replica": known}


def _replica_list(request: Request, status: Status) -> ReplicaList:
    state, key = state_of(request), (status.namespace, status.name)
    if not live.is_update(request):
        state.replica_lists.drop(key)
    source = ServeLogs(state.fleet.target(status.namespace), status.name)
    found = state.replica_lists.get(key, partial(ReplicaList, source, state.fleet.touch))
    found.refresh((status.serve, status.head))
    return found


def _events(fleet: Fleet, status: Status, is_opening: bool) -> Context:
    watch = fleet.events(status.namespace)
    if is_opening:
        watch.start().wait_until(watch.has_answered, _EVENTS_SECONDS)
    names = {status.name, *(each.name for each in (status.serve.clusters if status.serve else ()))}
    own = [each for each in watch.objects() if each["involvedObject"].get("name") in names]
    return {
        "events": sorted(own, key=_time_of, reverse=True)[:_MOST_EVENTS],
        "events_problem": next(problems_of(watch), None if watch.has_answered() else "Reading…"),
    }


def _time_of(event: Json) -> tuple[str, str]:
    """Within a second, the operator's names rise."""
    metadata = event["metadata"]
    return event.get("lastTimestamp") or metadata["creationTimestamp"], metadata["name"]
