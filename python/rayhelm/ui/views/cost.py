"""What has been spent, by day, cluster, pod type, user and job."""

from starlette.requests import Request

from rayhelm.sdk.spending import Period, runs_by_cluster, statement, why_no_bill
from rayhelm.sdk.totals import Totals
from rayhelm.ui import plots
from rayhelm.ui.fleet import address_of
from rayhelm.ui.render import Context
from rayhelm.ui.state import state_of


def view(request: Request) -> tuple[str, Context]:
    fleet, asked = state_of(request).fleet, request.query_params.get
    period, listed = Period.of(asked("since"), asked("until")), fleet.listed()
    chosen = [
        each
        for each in listed
        if asked("namespace") in (None, each["metadata"]["namespace"])
        and asked("cluster") in (None, each["metadata"]["name"])
    ]
    runs, totals = runs_by_cluster(fleet.runs.objects()), Totals(period)
    unbilled = [x for x in chosen if not totals.add(x, runs.get(address_of(x), []))]
    notes = [period.note, *map(why_no_bill, unbilled[:1]), totals.note]
    if len(unbilled) > 1:
        notes.append(f"{len(unbilled) - 1} more have no bill either.")
    if len(chosen) == 1 and (
        one := statement(chosen[0], period, unserved=fleet.is_unserved(chosen[0]))
    ):
        notes += one.notes
    return "cost.html", {
        "period": period,
        "totals": totals,
        "notes": list(filter(None, notes)),
        "days": plots.by_day(totals.by_day, period),
        "bars": {
            "Cluster": plots.dearest(totals.by_cluster),
            "Pod type": plots.dearest(totals.by_type),
            "User": plots.dearest(totals.shares["user"]),
            "Job": plots.dearest(totals.shares["job"]),
        },
        "namespaces": sorted({each["metadata"]["namespace"] for each in listed}),
        "clusters": sorted({each["metadata"]["name"] for each in listed}),
    }
