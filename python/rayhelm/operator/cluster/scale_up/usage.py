"""What a worker has done lately, as far as the polls of Ray show it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rayhelm.api.demand import Shape
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus
from rayhelm.planner.catalog import could_hold, selector_index

BUSY = -1.0
UNSEEN_SPELLS = 8
"""After this many spells of work in a row that no poll has hit, the work may be guessed."""
_MOST_SAMPLES = 8
_JITTER_SECONDS = 0.2


class Usage(NamedTuple):
    since: float
    """From when on the samples are complete."""
    spells: tuple[float, ...] = ()
    """When the last spells of work ended."""
    samples: tuple[tuple[Shape, float], ...] = ()
    """All that was in use at one time, and when that was last seen; the latest last."""
    look_at: float = 0
    """When to ask again whether cheaper pods would do."""
    available: Mapping[str, float] | None = None
    """At the last sample, to save working out the same one again."""

    def after(self, node: RayNode, was_idle_for: float, now: float) -> "Usage":
        is_idle, samples = node.status is RayNodeStatus.IDLE, self.samples
        if was_idle_for == BUSY:
            if not is_idle and node.available == self.available:
                return self
            samples = (*samples[:-1], (samples[-1][0], now))
        elif is_idle and node.idle_seconds >= was_idle_for - _JITTER_SECONDS:
            return self
        if is_idle:
            return Usage(self.since, (*self.spells, now)[-UNSEEN_SPELLS:], samples, self.look_at)
        used = {k: round(n - node.available.get(k, 0), 4) for k, n in node.total.items()}
        used.pop("object_store_memory", None)
        shape = Shape.of(used)
        samples = (*(each for each in samples if each[0] != shape), (shape, now))
        since = max(self.since, samples[0][1]) if len(samples) > _MOST_SAMPLES else self.since
        return Usage(since, self.spells, samples[-_MOST_SAMPLES:], self.look_at, node.available)

    def seen_since(self, start: float) -> list[Shape]:
        return [shape for shape, at in self.samples if at >= start and shape.resources]

    def spells_since(self, start: float) -> int:
        """Count those after the last use that has not come again since `start`."""
        last = max((at for shape, at in self.samples if at < start and shape.resources), default=0)
        return sum(at > last for at in self.spells)


def as_tasks(
    samples: list[Shape], asked: Iterable[Shape], labels: Mapping[str, str], *, may_split: bool
) -> dict[Shape, int]:
    """Return tasks that need as much as the samples did. `asked` are shapes that have waited.

    Ray tells only the sum in use, and no selectors. So the peak is one task, unless all samples
    are multiples of the least, and it has the selectors of any shape that may have been part of it.
    """
    peak: dict[str, float] = {}
    for name, amount in (pair for sample in samples for pair in sample.resources):
        peak[name] = max(amount, peak.get(name, 0))
    suspects = [shape for shape in asked if could_hold(shape, peak, labels)]
    rules = {
        rule
        for shape in suspects
        if shape.selectors
        for rule in shape.selectors[selector_index(shape, labels) or 0]
    }
    least = dict(min(samples).resources)
    times = [_multiple(dict(sample.resources), least) for sample in samples]
    if may_split and all(times) and all(could_hold(shape, least, labels) for shape in suspects):
        return {Shape.of(least, [rules]): max(times)}
    return {Shape.of(peak, [rules]): 1}


def _multiple(used: Mapping[str, float], unit: Mapping[str, float]) -> int:
    times = round(max(used.get(name, 0) / amount for name, amount in unit.items()))
    return times if used == {name: round(n * times, 4) for name, n in unit.items()} else 0
