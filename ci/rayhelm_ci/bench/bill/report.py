"""Turns saved samples into tables, and holds them against the targets."""

import statistics
from collections.abc import Callable, Collection, Iterator

from rayhelm_ci.bench.bill.workloads import BATCHES, WORKLOADS
from rayhelm_ci.bench.operator.figures import OURS, PEER, Samples, Target

SLEEPER = f"{OURS} with sleep"
BILL, TIME, OVERRUN, FAILED = "bill", "time", "overrun", "failed"
ON_SPARE, FROM_ZERO, SECOND_CELL = "on-spare", "from-zero", "second-cell"


def ratio(samples: Samples, figure: str, who: str) -> float:
    ours, theirs = (statistics.median(samples[figure, each]) for each in (who, PEER))
    return ours / theirs


def _over_all(
    figure: str,
    who: str,
    pick: Callable[[list[float]], float],
    limit: float,
    names: Collection[str] = WORKLOADS,
) -> Target:
    """It needs every workload, so that leaving one out cannot meet a target."""
    how = "worst workload" if pick is max else "geometric mean"
    return Target(
        f"{who}, {figure} / {PEER}'s, {how}",
        limit,
        lambda samples: pick([ratio(samples, f"{name} {figure}", who) for name in names]),
    )


def _spare_share(samples: Samples) -> float:
    spare, zero = (statistics.median(samples[name, OURS]) for name in (ON_SPARE, FROM_ZERO))
    return spare / zero


TARGETS = [
    _over_all(BILL, SLEEPER, statistics.geometric_mean, 0.6),
    _over_all(BILL, OURS, statistics.geometric_mean, 0.8),
    _over_all(BILL, SLEEPER, max, 1),
    _over_all(BILL, OURS, max, 1),
    _over_all(TIME, OURS, statistics.geometric_mean, 1.05),
    _over_all(TIME, OURS, max, 1.05),
    Target("a task on a spare worker / from zero", 0.1, _spare_share),
]
TARGETS_AT_DEFAULTS = [
    _over_all(BILL, OURS, statistics.geometric_mean, 0.5, BATCHES),
    _over_all(TIME, OURS, max, 1, BATCHES),
]


def report(samples: Samples, has_defaults: bool = False) -> Iterator[str]:
    names = BATCHES if has_defaults else list(WORKLOADS)
    yield "Medians (lowest to highest, samples)"
    yield from _table(samples, names, BILL, "Bill, cents")
    yield from _table(samples, names, TIME, "Time to finish, s")
    yield ""
    for (figure, who), values in sorted(samples.items()):
        if figure in (ON_SPARE, FROM_ZERO):
            yield f"A task, {figure}, s: {_cell(values)}"
        elif figure == SECOND_CELL:
            yield f"A notebook's cell after two minutes, {who}, s: {_cell(values)}"
        elif figure.endswith(OVERRUN) and max(values):
            yield f"{figure}: {who} had workers up to {max(values):.1f} s past the horizon"
        elif figure.endswith(FAILED):
            yield f"{figure}: {who} FAILED in {len(values)} run(s), which the figures leave out"
    yield "\nTargets"
    for target in TARGETS_AT_DEFAULTS if has_defaults else TARGETS:
        yield _verdict(target, samples)


def _verdict(target: Target, samples: Samples) -> str:
    try:
        value = target.read(samples)
    except KeyError:
        return f"not measured  {target.text}"
    word = "holds" if value <= target.limit else "MISSED"
    return f"{word:13} {target.text}: {value:.3f}, at most {target.limit:g}"


def _table(samples: Samples, names: list[str], figure: str, title: str) -> Iterator[str]:
    everyone = list(dict.fromkeys([OURS, SLEEPER, PEER, *(who for _, who in samples)]))
    ratios: dict[str, list[float]] = {OURS: [], SLEEPER: []}
    yield "\n" + _row(title, *everyone, *(f"{who} / {PEER}" for who in ratios))
    yield "|---" * (1 + len(everyone) + len(ratios)) + "|"
    for name in names:
        key = f"{name} {figure}"
        cells = [_cell(samples.get((key, who), [])) for who in everyone]
        for who, found in ratios.items():
            if is_known := (key, who) in samples and (key, PEER) in samples:
                found.append(ratio(samples, key, who))
            cells.append(f"{found[-1]:.2f}" if is_known else "")
        yield _row(name, *cells)
    means = (
        f"{statistics.geometric_mean(found):.2f}" if len(found) == len(names) else ""
        for found in ratios.values()
    )
    yield _row("Geometric mean", *[""] * len(everyone), *means)


def _cell(values: list[float]) -> str:
    spread = f" ({min(values):.3g} to {max(values):.3g}, {len(values)})" if values[1:] else ""
    return f"{statistics.median(values):.3g}{spread}" if values else ""


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
