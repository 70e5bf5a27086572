"""Tells what was seen and done: in the status, as Events and as metrics."""

from rayhelm.api.service_status import ServiceStatus
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.service import metrics
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.status import busy_pods, stalled_status, status_of
from rayhelm.operator.service.decide.steps import Memory, Steps
from rayhelm.operator.shared.bill import Meter
from rayhelm.operator.shared.faults import Fault
from rayhelm.operator.shared.spec import owner_of


class Reporter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._owner = owner_of(context.resource)
        self.status = ServiceStatus.model_validate(context.resource.get("status") or {})
        self._meter = Meter(self.status.bill)

    async def report(self, seen: Seen, steps: Steps, memory: Memory) -> None:
        now = self._context.env.now()
        status = status_of(self.status, seen, steps, memory, now)
        # From the pods, which outlast their cluster and its bill.
        bill = self._meter.advance(seen.service, seen.pods, busy_pods(seen), now)
        await self._write(status.model_copy(update={"bill": bill}))

    async def stall(self, fault: Fault) -> None:
        status = stalled_status(self.status, fault, self._context.env.now())
        generation = self._context.resource["metadata"]["generation"]
        await self._write(status.model_copy(update={"observed_generation": generation}))

    def close(self) -> None:
        metrics.STATUSES.pop(self._owner.place, None)

    async def _write(self, status: ServiceStatus) -> None:
        before, self.status = self.status, status
        stall = _stall_of(status)
        if stall and stall != _stall_of(before):
            self._context.events.record(stall.reason, stall.message, warning=True)
        metrics.STATUSES[self._owner.place] = status
        plain = status.model_dump(by_alias=True, exclude_none=True)
        is_urgent = _headline(status) != _headline(before)
        await self._context.status.write(self._context.resource, plain, urgent=is_urgent)


def _stall_of(status: ServiceStatus) -> Fault | None:
    found = status.condition("Stalled")
    return Fault(found.reason, found.message) if found and found.status == "True" else None


def _headline(status: ServiceStatus) -> object:
    return status.observed_generation, status.head, [each.status for each in status.conditions]
