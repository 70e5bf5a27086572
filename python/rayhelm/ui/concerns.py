"""What is wrong with a cluster or a service, the gravest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rayhelm.api.status import AUTHENTICATED
from rayhelm.sdk.status import Status


@dataclass(frozen=True)
class Concern:
    tone: Literal["bad", "warn"]
    message: str

    @property
    def rank(self) -> int:
        return int(self.tone != "bad")


def concerns_of(status: Status) -> Iterator[Concern]:
    failed = status.serve.failed_rollout if status.serve else None
    if status.trouble:
        yield Concern("bad" if status.phase == "Error" or failed else "warn", status.trouble)
    if failed and failed.message not in (status.trouble or ""):
        yield Concern("bad", f"The rollout has failed. {failed.message}")
    if status.failing_minimum:
        yield Concern("bad", status.failing_minimum)
    if openness := status.condition(AUTHENTICATED):
        yield Concern("bad", openness.message)
    if status.packages and status.packages.state == "Failed":
        yield Concern("bad", f"Its packages cannot be built. {status.packages.message or ''}")
    yield from (Concern("warn", note) for note in status.notes)
    for each in status.waiting:
        if each.reason == "Infeasible":
            yield Concern("warn", f"{each.count} x {each.demand} can never start: {each.message}")
    for pod_type in status.pod_types:
        if pod_type.unavailable:
            yield Concern("warn", f"{pod_type.name} is unavailable: {pod_type.unavailable}")
    yield from (Concern("warn", f"{x.pod}: {x.message}.") for x in status.out_of_memory or ())
