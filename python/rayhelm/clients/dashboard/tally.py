"""What `in_pod/proxy_hook.py` counts in one of Serve's proxies."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, NonNegativeInt

_CLASSES_PER_DOUBLING = 4


class Tally(BaseModel, defer_build=True):
    """Requests that have ended."""

    errors: NonNegativeInt = 0
    latencies: dict[int, NonNegativeInt] = {}
    """How many there were of each class. Class n took up to 2 ** (n / 4) ms."""

    @property
    def requests(self) -> int:
        return sum(self.latencies.values())

    @classmethod
    def total(cls, parts: Sequence["Tally"]) -> "Tally":
        latencies = sum((Counter(each.latencies) for each in parts), Counter[int]())
        return cls(errors=sum(each.errors for each in parts), latencies=latencies)

    def since(self, before: "Tally") -> "Tally":
        """A proxy that has restarted counts from zero."""
        if Counter(before.latencies) - Counter(self.latencies) or before.errors > self.errors:
            return self
        latencies = Counter(self.latencies) - Counter(before.latencies)
        return Tally(errors=self.errors - before.errors, latencies=latencies)

    def milliseconds(self, quantile: float) -> int | None:
        """Within which that share of the requests has ended."""
        left = quantile * self.requests
        for number, count in sorted(self.latencies.items()):
            if (left := left - count) <= 0:
                return round(2 ** (min(number, 128) / _CLASSES_PER_DOUBLING))
        return None
