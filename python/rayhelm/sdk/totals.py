"""Many clusters' bills as one. It makes no `Cost` for each, which for hundreds takes seconds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from rayhelm.api.bill import Bill, Day, days_until
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import Json
from rayhelm.sdk.shares import IDLE, shares
from rayhelm.sdk.spending import Period, cost_per_hour


@dataclass
class Spent:
    cost: float = 0
    idle: float = 0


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

    def add(self, cluster: str, bill: Bill, runs: Sequence[Json]) -> None:
        """`runs` are those of that cluster."""
        days, own = self._days_of(bill), self.by_cluster[cluster]
        for day in days:
            of_day = self.by_day[day.date]
            for name, (_, cost, idle) in day.pod_types.items():
                for each in (self.whole, own, of_day, self.by_type[name]):
                    each.cost += cost
                    each.idle += idle
        self._share_out(days, runs)
        self.cost_per_hour += cost_per_hour(bill)
        self._has_default_prices.add(bill.prices == "Default")

    def _days_of(self, bill: Bill) -> list[Day]:
        """Only those from `since` on are still being added to."""
        first_open, period = timestamp(bill.since // 1)[:10], self._period
        still_open = bill.model_copy(
            update={"days": [x for x in bill.days if x.date >= first_open]}
        )
        days = [x for x in bill.days if x.date < first_open] + days_until(still_open, period.now)
        return [each for each in days if period.since <= each.date <= period.until]

    def _share_out(self, days: list[Day], runs: Sequence[Json]) -> None:
        """Each day among its own runs, since most runs have no part in most days."""
        claimants = defaultdict(list)
        for record in runs:
            for date in record.get("status", {}).get("costByDay") or ():
                claimants[date].append(record)
        unclaimed = shares([each for each in days if each.date not in claimants], [], "run")
        for by, spent in self.shares.items():
            claimed = (shares([x], claimants[x.date], by) for x in days if x.date in claimants)
            for name, cost in chain(unclaimed, *claimed):
                spent[name].cost += cost
                spent[name].idle += cost if name == IDLE else 0
