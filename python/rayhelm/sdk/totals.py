"""Many clusters' bills as one. It makes no `Cost` for each, which for hundreds takes seconds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rayhelm.api.bill import days_until
from rayhelm.clients.kube import Json
from rayhelm.sdk.shares import IDLE, shares
from rayhelm.sdk.spending import Period, cost_per_hour
from rayhelm.sdk.target import status_of


@dataclass
class Spent:
    cost: float = 0
    idle: float = 0

    def add(self, cost: float, idle: float) -> None:
        self.cost += cost
        self.idle += idle


class Totals:
    """Each way of sharing it out adds up to `whole`."""

    def __init__(self, period: Period) -> None:
        self._period = period
        self._has_default_prices: set[bool] = set()
        self.whole = Spent()
        self.cost_per_hour = 0.0
        self.by_day: dict[str, Spent] = defaultdict(Spent)
        self.by_type: dict[str, Spent] = defaultdict(Spent)
        self.by_cluster: dict[str, Spent] = defaultdict(Spent)
        self.shares: dict[str, dict[str, Spent]] = {x: defaultdict(Spent) for x in ("user", "job")}

    @property
    def note(self) -> str | None:
        if len(self._has_default_prices) > 1:
            return "The total adds default prices to yours. Set `cost` in every cluster."
        return None

    def add(self, cluster: Json, runs: Sequence[Json]) -> bool:
        """`runs` are those of that cluster. False where it has no bill."""
        if (bill := status_of(cluster).bill) is None:
            return False
        period = self._period
        days = [x for x in days_until(bill, period.now) if period.since <= x.date <= period.until]
        own = self.by_cluster["{name} in {namespace}".format_map(cluster["metadata"])]
        for day in days:
            for name, (_, cost, idle) in day.pod_types.items():
                for each in (self.whole, own, self.by_day[day.date], self.by_type[name]):
                    each.add(cost, idle)
        for by, spent in self.shares.items():
            for name, cost in shares(days, runs, by):
                spent[name].add(cost, cost if name == IDLE else 0)
        self.cost_per_hour += cost_per_hour(bill)
        self._has_default_prices.add(bill.prices == "Default")
        return True
