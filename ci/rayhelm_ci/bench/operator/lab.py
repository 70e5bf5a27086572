"""What every measure is given: the cluster, the sizes to run at, and a place for its samples."""

import contextlib
import json
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from rayhelm.clients.kube import SERVICE_ACCOUNTS, Kind, Kube
from rayhelm_ci.common import ScriptError, run, step

T = TypeVar("T")
NAMESPACES = Kind("v1", "Namespace", "namespaces")
WAIT_SECONDS = 300
OUR_KINDS = {"pods", "services", "secrets", "events", "rayclusters"}
"""What the operator may write, but for Leases."""
_WRITES = {"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}


@dataclass(frozen=True)
class Sizes:
    repeats: int = 5
    window_seconds: float = 4
    """The length of one sample of CPU use."""
    workers: int = 800
    many_workers: int = 8000
    clusters: int = 100
    many_clusters: int = 1000
    real_clusters: int = 4
    real_nodes: tuple[int, ...] = (0, 4, 8)


TINY = Sizes(1, 0.3, 10, 20, 2, 4, real_clusters=2, real_nodes=(0, 1))


@dataclass(frozen=True)
class PeerSource:
    image: str
    charts: Path
    is_tuned: bool


@dataclass
class Lab:
    kube: Kube
    sizes: Sizes
    samples: Path
    ray_image: str
    peer: PeerSource | None
    deadline: float
    _removed: list[str] = field(default_factory=list)

    def record(self, figure: str, who: str, value: float) -> None:
        """Saves at once, so that a run that is cut short keeps what it has."""
        with self.samples.open("a") as file:
            print(json.dumps({"figure": figure, "who": who, "value": value}), file=file)
        print(f"    {time.strftime('%X')} {figure} [{who}]: {value:.4g}", flush=True)

    def repeats(self) -> Iterator[int]:
        for number in range(self.sizes.repeats):
            if time.monotonic() > self.deadline:
                step(f"Out of time after {number} repeats")
                return
            yield number

    @contextlib.contextmanager
    def namespace(self) -> Iterator[str]:
        name = f"bench-{secrets.token_hex(3)}"
        run("kubectl", "create", "namespace", name)
        try:
            self.await_account(name)
            yield name
        finally:
            run("kubectl", "delete", "namespace", name, "--wait=false")
            self._removed.append(name)

    def await_account(self, namespace: str) -> None:
        wait_until(lambda: self.kube.get(SERVICE_ACCOUNTS, namespace, "default"), "an account")

    def api_writes(self, kinds: set[str]) -> float:
        """Anybody's so far, to these kinds."""
        return sum(
            sample.value
            for sample in self.api_metric("apiserver_request_total")
            if sample.labels["verb"] in _WRITES and sample.labels["resource"] in kinds
        )

    def await_removals(self) -> None:
        """So that one measure's cleaning does not run beside the next."""
        wait_until(
            lambda: not any(self.kube.get(NAMESPACES, None, name) for name in self._removed),
            "the namespaces to go",
            interval=0.5,
        )
        self._removed.clear()

    def api_metric(self, name: str) -> list[Sample]:
        return samples_of(name, run("kubectl", "get", "--raw", "/metrics"))


def samples_of(name: str, exposition: str) -> list[Sample]:
    lines = "\n".join(line for line in exposition.splitlines() if line.startswith(name))
    families = text_string_to_metric_families(lines)
    return [sample for family in families for sample in family.samples if sample.name == name]


def in_turn(items: list[T], repeat: int) -> list[T]:
    """Reverses every other repeat, so that going first favours nobody."""
    return items[::-1] if repeat % 2 else items


def wait_until(
    condition: Callable[[], T | None],
    what: str,
    interval: float = 0.1,
    seconds: float = WAIT_SECONDS,
) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise ScriptError(f"Waited {seconds} s in vain for {what}.")
        time.sleep(interval)
    return value
