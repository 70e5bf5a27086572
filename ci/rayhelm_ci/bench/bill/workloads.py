"""The work that is replayed. It was fixed before any tuning: add to it, but do not change it."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rayhelm_ci.bench.bill.menu import GIB

Resources = dict[str, float]
# Most of Ray's work names no memory.
PLAIN: Resources = {"CPU": 1}
DOUBLE: Resources = {"CPU": 2}
# A join or a sort, too large for `small` and `gpu`.
HUNGRY: Resources = {"CPU": 1, "memory": 40 * GIB}
# A step that uses a whole machine's threads.
WIDE: Resources = {"CPU": 4, "memory": 48 * GIB}
TRAINER: Resources = {"CPU": 1, "GPU": 1}
SCORER: Resources = {"CPU": 1, "GPU": 0.5}


@dataclass(frozen=True)
class Unit:
    """A task, an actor, or a bundle with its task."""

    resources: Resources
    seconds: float


@dataclass(frozen=True)
class Request:
    """Units that are submitted together, `at` seconds into their session."""

    at: float
    units: list[Unit]
    kind: Literal["tasks", "actors", "PACK", "STRICT_PACK", "STRICT_SPREAD"] = "tasks"


@dataclass(frozen=True)
class Session:
    """One connection, from `at` seconds into the workload until its last result."""

    at: float
    requests: list[Request]


@dataclass(frozen=True)
class Workload:
    horizon: float
    """It leaves room for the scale-down. Only the day has more, which would flatter sleep."""
    sessions: list[Session]


def _units(rng: random.Random, count: int, shape: Resources, least: int, most: int) -> list[Unit]:
    return [Unit(shape, round(rng.uniform(least, most), 1)) for _ in range(count)]


def _bursts(rng: random.Random) -> Workload:
    """Three people's batches, each a few pods wide, and close enough to share some pods."""
    requests = [
        Request(0, _units(rng, 6, PLAIN, 6, 10)),
        Request(20, _units(rng, 3, PLAIN, 4, 8) + _units(rng, 1, HUNGRY, 6, 10)),
        Request(36, _units(rng, 2, PLAIN, 4, 8) + _units(rng, 2, SCORER, 5, 8)),
    ]
    return Workload(70, [Session(0, requests)])


def _actors(rng: random.Random) -> Workload:
    """Simulators, a learner and a late evaluator. Each lives for several idle timeouts."""
    requests = [
        Request(0, _units(rng, 3, PLAIN, 34, 40), "actors"),
        Request(8, _units(rng, 1, TRAINER, 28, 32), "actors"),
        Request(22, _units(rng, 1, DOUBLE, 18, 22), "actors"),
    ]
    return Workload(70, [Session(0, requests)])


def _trickle(rng: random.Random) -> Workload:
    """A large load, then queries that never leave a gap as long as the idle timeout."""
    requests, at = [Request(0, _units(rng, 1, WIDE, 8, 10))], 20.0
    while at < 62:
        requests.append(Request(at, _units(rng, 1, PLAIN, 1, 3)))
        at = round(at + rng.uniform(3, 7), 1)
    return Workload(80, [Session(0, requests)])


def _groups(rng: random.Random) -> Workload:
    """Data-parallel training, a trial with a GPU and two loaders, and a trial on one machine."""
    spread, trial, packed = (round(rng.uniform(10, 14), 1) for _ in range(3))
    requests = [
        Request(0, [Unit(PLAIN, spread)] * 2, "STRICT_SPREAD"),
        Request(15, [Unit(TRAINER, trial), *[Unit(PLAIN, trial)] * 2], "PACK"),
        Request(30, [Unit(PLAIN, packed)] * 3, "STRICT_PACK"),
    ]
    return Workload(70, [Session(0, requests)])


def _day(rng: random.Random) -> Workload:
    """A notebook, a break, training, and the night. Work fills about eight hours in 24."""
    morning = [
        Request(0, _units(rng, 3, PLAIN, 4, 8)),
        Request(14, _units(rng, 1, HUNGRY, 5, 8)),
        Request(26, _units(rng, 1, PLAIN, 2, 4)),
    ]
    afternoon = [
        Request(0, _units(rng, 2, PLAIN, 4, 8)),
        Request(8, _units(rng, 1, TRAINER, 14, 18), "actors"),
    ]
    return Workload(180, [Session(0, morning), Session(75, afternoon)])


_MAKERS: dict[str, Callable[[random.Random], Workload]] = {
    "bursts": _bursts,
    "actors": _actors,
    "trickle": _trickle,
    "groups": _groups,
    "day": _day,
}
WORKLOADS = {name: make(random.Random(name)) for name, make in _MAKERS.items()}
BATCHES = [name for name, workload in WORKLOADS.items() if len(workload.sessions) == 1]
# Two cells, two minutes apart. It is played only with the default timeouts, for the second's wait.
NOTEBOOK = Session(0, [Request(at, [Unit(PLAIN, 0)] * 2) for at in (0, 135)])
