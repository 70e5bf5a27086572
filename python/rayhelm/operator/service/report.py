"""Tells what was seen and done: in the status, as Events and as metrics."""

from rayhelm.api.service_status import ServiceStatus
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.service import metrics
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.status import busy_pods, stalled_status, status_of
from rayhelm.operator.service.decide.steps import Memory, Steps
from rayhelm.operator.shared.status_report import StatusReporter
from rayhelm.state.faults import Fault


class Reporter(StatusReporter[ServiceStatus]):
    def __init__(self, context: Context) -> None:
        super().__init__(context, ServiceStatus, metrics.STATUSES, _headline)

    async def report(self, seen: Seen, steps: Steps, memory: Memory) -> None:
        now = self._context.env.now()
        status = status_of(self.status, seen, steps, memory, now)
        # From the pods, which outlast their cluster and its bill.
        bill = self._meter.advance(seen.service, seen.pods, busy_pods(seen), now)
        await self._write(self._told(status).model_copy(update={"bill": bill}), seen.generation)

    async def stall(self, fault: Fault) -> None:
        await self._write(self._told(stalled_status(self.status, fault, self._context.env.now())))

    def _told(self, status: ServiceStatus) -> ServiceStatus:
        stall = _stall_of(status)
        if stall and stall != _stall_of(self.status):
            self._context.events.record(stall.reason, stall.message, warning=True)
        return status


def _stall_of(status: ServiceStatus) -> Fault | None:
    found = status.condition("Stalled")
    return Fault(found.reason, found.message) if found and found.status == "True" else None


def _headline(status: ServiceStatus) -> object:
    return status.observed_generation, status.head, [each.status for each in status.conditions]
