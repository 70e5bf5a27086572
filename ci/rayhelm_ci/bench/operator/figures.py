"""Turns saved samples into figures, and holds each against its target."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

Samples = dict[tuple[str, str], list[float]]
"""By figure and by who was measured."""
OURS, FLOOR, PEER = "rayhelm", "floor", "KubeRay"


@dataclass(frozen=True)
class Target:
    text: str
    limit: float
    read: Callable[[Samples], float]
    """Raises KeyError when it was not measured."""


def _own(
    figure: str, limit: float, pick: Callable[[list[float]], float] = statistics.median
) -> Target:
    how = "highest" if pick is max else "median"
    return Target(f"{figure}, {how}", limit, lambda samples: pick(samples[figure, OURS]))


def _ratio(
    top: tuple[str, str], bottom: tuple[str, str], limit: float, text: str, scale: float = 1
) -> Target:
    def read(samples: Samples) -> float:
        above, below = (statistics.median(samples[key]) for key in (top, bottom))
        return scale * above / below if below else float("inf")

    return Target(text, limit, read)


def _against(figure: str, baseline: str, limit: float) -> Target:
    return _ratio((figure, OURS), (figure, baseline), limit, f"{figure} / {baseline}'s")


def _beside(figure: str, baseline: str, limit: float) -> Target:
    return _ratio((figure, OURS), (baseline, OURS), limit, f"{figure} / {baseline}")


def _per_pod(figure: str, growth: float) -> Target:
    many = f"many-{figure}"
    return _ratio((many, OURS), (figure, OURS), 1.3, f"{many} / {figure}, a pod", 1 / growth)


def targets(growth: float) -> list[Target]:
    """`growth` is the workers of `many-workers` over those of `workers`."""
    return [
        _against("submit-pod", PEER, 0.1),
        _against("submit-result", FLOOR, 1.15),
        _against("submit-result", PEER, 0.45),
        _ratio(("submit-result", f"{OURS} with tls"), ("submit-result", OURS), 1.1, "with tls"),
        _against("install", PEER, 0.6),
        _against("head-killed", FLOOR, 1.2),
        _against("head-killed", PEER, 0.5),
        _against("volume-actor", PEER, 0.6),
        _against("volume-task", PEER, 0.6),
        _against("control-memory", PEER, 0.5),
        _own("idle-memory", 120),
        _own("idle-cpu", 2),
        _own("idle-writes", 0, max),
        _ratio(("throughput", FLOOR), ("throughput", OURS), 1.03, "floor's throughput / ours"),
        _against("up", FLOOR, 1.5),
        _against("down", FLOOR, 1.3),
        _per_pod("up", growth),
        _per_pod("down", growth),
        _per_pod("added-memory", growth),
        _own("clusters-cpu", 25),
        _own("clusters-demand", 1, max),
        _own("many-clusters-cpu", 100),
        _own("many-clusters-memory", 400),
        _own("many-clusters-demand", 5, max),
        _beside("namespaces-cpu", "many-clusters-cpu", 1.3),
        _beside("namespaces-memory", "many-clusters-memory", 1.3),
        _own("namespaces-write-rate", 10),
        _beside("replicas-cpu", "namespaces-cpu", 0.65),
        _own("failover", 20, max),
        _own("sleepers-peak-memory", 1024, max),
        _own("sleepers-demand", 5, max),
        _own("sleepers-wake", 5, max),
        _against("neighbour", FLOOR, 2),
        _own("restart-changes", 0, max),
        _against("validate", FLOOR, 2),
    ]


def load(path: Path) -> Samples:
    samples: Samples = defaultdict(list)
    for sample in map(json.loads, path.read_text().splitlines()):
        samples[sample["figure"], sample["who"]].append(sample["value"])
    return dict(samples)


def unit_of(figure: str) -> str:
    units = {
        "memory": "MiB",
        "up-cpu": "CPU s",
        "cpu": "% of a core",
        "size": "bytes",
        "throughput": "tasks/s",
        "writes": "calls",
        "write-rate": "calls/s",
        "changes": "pods",
    }
    return next((unit for word, unit in units.items() if word in figure), "s")


def report(samples: Samples, growth: float) -> Iterator[str]:
    yield "Median (lowest to highest, samples)"
    for (figure, who), values in sorted(samples.items()):
        spread = f"{min(values):.4g} to {max(values):.4g}, {len(values)}"
        yield f"{figure:22} {who:8} {statistics.median(values):.4g} {unit_of(figure)} ({spread})"
    yield "\nTargets"
    for target in targets(growth):
        try:
            value = target.read(samples)
        except KeyError:
            yield f"not measured  {target.text}"
        else:
            verdict = "met" if value <= target.limit else "MISSED"
            yield f"{verdict:13} {target.text}: {value:.3g}, at most {target.limit:g}"
