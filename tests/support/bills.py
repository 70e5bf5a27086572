"""What `rayhelm cost` makes of a bill."""

from rayhelm.sdk.spending import Period, statement


def cost_of(bill, now, runs=(), by=None):
    metadata = {"name": "demo", "namespace": "ml"}
    cluster = {"kind": "RayCluster", "metadata": metadata, "status": {"bill": bill}}
    period = Period("0000", "9999", now, "in the last 31 days", None)
    return statement(cluster, period, runs, by).model_copy(update={"notes": []})
