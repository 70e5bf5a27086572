"""Metrics that are read from the statuses at scrape time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

Status = TypeVar("Status")
Samples = Iterator[tuple[str, tuple[str, ...], float]]
"""A metric's name, its labels after the namespace and the object's name, and its value."""


class StatusMetrics(Collector, Generic[Status]):
    def __init__(
        self, metrics: Mapping[str, tuple[str, Sequence[str]]], samples: Callable[[Status], Samples]
    ) -> None:
        """`metrics` has the help and the labels of each. One that ends in `_total` is a counter."""
        self.statuses: dict[tuple[str, str], Status] = {}
        self._metrics, self._samples = metrics, samples
        REGISTRY.register(self)

    def collect(self) -> Iterator[Metric]:
        families = {}
        for name, (text, labels) in self._metrics.items():
            family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            families[name] = family(f"rayhelm_{name}", text, labels=labels)
        for place, status in self.statuses.copy().items():
            for name, more, value in self._samples(status):
                families[name].add_metric((*place, *more), value)
        yield from families.values()
