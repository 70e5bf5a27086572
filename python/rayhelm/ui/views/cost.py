"""What has been spent, by day, cluster, pod type, user and job."""

from starlette.requests import Request

from rayhelm.sdk.spending import Period, runs_by_cluster, statement, why_no_bill
from rayhelm.sdk.target import address_of
from rayhelm.sdk.totals import Totals
from rayhelm.ui import plots
from rayhelm.ui.render import Context
from rayhelm.ui.state import state_of

_MOST_NAMES = 5


def view(request: Request) -> tuple[str, Context]:
    fleet, asked = state_of(request).fleet, request.query_params.get
    period, listed = Period.of(asked("since"), asked("until")), fleet.listed()
    namespaces = sorted({each["metadata"]["namespace"] for each in listed})
    chosen = [
        each
        for each in listed
        if asked("namespace") in (None, each["metadata"]["namespace"])
        and asked("cluster") in (None, each["metadata"]["name"])
    ]
    runs, totals = runs_by_cluster(fleet.runs.objects()), Totals(period)
    unbilled = []
    for each in chosen:
        namespace, name = address_of(each)
        if bill := fleet.status(each).bill:
            title = f"{name} in {namespace}" if len(namespaces) > 1 else name
            totals.add(title, bill, runs.get((namespace, name), []))
        else:
            unbilled.append(name)
    notes = [period.note, totals.note]
    if len(chosen) == 1:
        alone = statement(chosen[0], period, unserved=fleet.is_unserved(chosen[0]))
        notes += alone.notes if alone else [why_no_bill(chosen[0])]
    elif unbilled:
        some = ", ".join(unbilled[:_MOST_NAMES]) + ", and more" * (len(unbilled) > _MOST_NAMES)
        notes.append(f"These have no bill: {some}. Choose one to see why.")
    return "cost.html", {
        "period": period,
        "totals": totals,
        "notes": list(filter(None, notes)),
        "days": plots.by_day(totals.by_day, period) if totals.whole.cost else None,
        "bars": {
            "Cluster": plots.dearest(totals.by_cluster),
            "Pod type": plots.dearest(totals.by_type),
            "User": plots.dearest(totals.shares["user"]),
            "Job": plots.dearest(totals.shares["job"]),
        },
        "namespaces": namespaces,
        "clusters": sorted({each["metadata"]["name"] for each in listed}),
    }
