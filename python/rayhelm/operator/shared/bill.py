"""Keeps the bill: it counts at every reconcile, and changes the status only when the rates do."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rayhelm.api.bill import Bill, Ledger, Prices, Rate
from rayhelm.api.cluster import Cluster
from rayhelm.state.pod import Pod

# Nodes may turn idle and busy many times a second, so that alone is told no more often than this.
_IDLE_NEWS_SECONDS = 60
# Reconciles are never this far apart while somebody watches the pods.
_GAP_SECONDS = 15
# Pods' times are whole seconds, by other machines' clocks.
_SKEW_SECONDS = 5


class Meter:
    def __init__(self, stored: Bill | None) -> None:
        self._bill = stored
        self._ledger = Ledger(stored.days if stored else ())
        self._rates = stored.rates if stored else []
        self._time = stored.since if stored else None
        self._has_idle_news = False
        self._idle_news_at = 0.0

    def advance(
        self, cluster: Cluster, pods: Sequence[Pod], busy: Mapping[str, int], now: float
    ) -> Bill:
        """`busy` counts each type's pods that work. Returns the bill for the status."""
        last = now if self._time is None else self._time
        now = max(now, last)
        of_head, prices = head_price(cluster)
        # A type that the spec has lost keeps its price until its pods are gone.
        price = {rate.pod_type: rate.price for rate in self._rates}
        price |= {name: each.cost for name, each in cluster.workers.items()}
        rates = _rates(pods, busy, price, of_head)
        is_due = False
        if now - last > _GAP_SECONDS:
            is_due = self._charge_gap(pods, price | {x.pod_type: x.price for x in rates}, last, now)
        else:
            for rate in self._rates:
                self._ledger.charge(rate, last, now)
        self._has_idle_news |= rates != self._rates
        self._rates, self._time = rates, now
        told = self._bill
        if told and not is_due and _spend(told.prices, told.rates) == _spend(prices, rates):
            if not self._has_idle_news or now < self._idle_news_at:
                return told
            self._idle_news_at = now + _IDLE_NEWS_SECONDS
        days = self._ledger.days(now)
        self._bill = Bill(since=round(now, 3), prices=prices, rates=rates, days=days)
        self._has_idle_news = False
        return self._bill

    @property
    def rates(self) -> list[Rate]:
        """The latest, which the status may not have yet."""
        return self._rates

    def _charge_gap(
        self, pods: Sequence[Pod], price: Mapping[str, float], start: float, end: float
    ) -> bool:
        """The pods that are left say when they came and ended. One that is gone counts in full.

        Returns whether that differs from what the rates foretold.
        """
        before = {rate.pod_type: rate for rate in self._rates}
        foretold = Counter({(name, start, end): rate.pods for name, rate in before.items()})
        spans = foretold.copy()
        unmatched = {name: rate.pods for name, rate in before.items()}
        for pod in pods:
            name, stop = pod.type_name, pod.finished if pod.ended else pod.lost or end
            if pod.scheduled is None or stop is None or stop < start - _SKEW_SECONDS:
                continue
            if pod.scheduled <= start + _SKEW_SECONDS and unmatched.get(name):
                unmatched[name] -= 1
                spans[name, start, end] -= 1
            spans[name, max(pod.scheduled, start), min(stop, end)] += 1
        idle = Counter({name: rate.idle for name, rate in before.items()})
        for (name, first, last), count in (+spans).items():
            old, share = before.get(name), min(idle[name], count)
            idle[name] -= share
            each = old.price if old else price.get(name, 0)
            rate = Rate(pod_type=name, pods=count, idle=share, price=each)
            self._ledger.charge(rate, first, last)
        return spans != foretold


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


def _rates(
    pods: Sequence[Pod], busy: Mapping[str, int], price: Mapping[str, float], of_head: float
) -> list[Rate]:
    on_nodes = [pod for pod in pods if pod.scheduled is not None and not (pod.ended or pod.is_lost)]
    heads = Counter(pod.type_name for pod in on_nodes if pod.is_head)
    rates = []
    for name, count in sorted(Counter(pod.type_name for pod in on_nodes).items()):
        # The head's type may be a worker type too.
        mean = (heads[name] * of_head + (count - heads[name]) * price.get(name, 0)) / count
        idle = max(count - busy.get(name, 0), 0)
        rates.append(Rate(pod_type=name, pods=count, idle=idle, price=round(mean, 9)))
    return rates


def _spend(prices: str, rates: list[Rate]) -> object:
    return prices, [(rate.pod_type, rate.pods, rate.price) for rate in rates]
