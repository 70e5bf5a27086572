"""What the bill charges for an hour of each pod."""

from rayhelm.api.bill import Prices
from rayhelm.api.cluster import Cluster


def head_price(cluster: Cluster) -> tuple[float, Prices]:
    """A default price is in another unit than the user's, so it is converted, not added."""
    spec, head = cluster.spec, cluster.head
    priced = {each.name for each in spec.pod_types if each.cost is not None}
    if head.name in priced or (spec.pod_defaults and spec.pod_defaults.cost is not None):
        return head.cost, "Set"
    sized = [x for x in cluster.workers.values() if x.name in priced and x.size.default_cost]
    if not sized:
        return (0, "HeadEstimated") if priced else (head.cost, "Default")
    # Of a spot and an on-demand twin, a head is likelier to run beside the dearer.
    like = min(sized, key=lambda each: (abs(each.size.default_cost - head.cost), -each.cost))
    return head.cost * like.cost / like.size.default_cost, "HeadEstimated"
