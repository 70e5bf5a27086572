"""Keeps the status of a RayCluster or a RayService, in the object and for the metrics."""

from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic import ValidationError

from rayhelm.api.status import ClusterStatus
from rayhelm.clients.kube import Json
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.bill import Meter
from rayhelm.state.spec import owner_of

Status = TypeVar("Status", bound=ClusterStatus)


class StatusReporter(Generic[Status]):
    def __init__(
        self,
        context: Context,
        model: type[Status],
        scraped: dict[tuple[str, str], Status],
        headline: Callable[[Status], object],
    ) -> None:
        """A change of the `headline` is written at once."""
        self._context, self._owner = context, owner_of(context.resource)
        self._scraped, self._headline = scraped, headline
        try:
            self.status = model.model_validate(context.resource.get("status") or {})
        except ValidationError:
            # Ray 1.x's operator wrote phases of its own.
            self.status = model()
        self._meter = Meter(self.status.bill)
        self._plain: Json | None = None

    def close(self) -> None:
        self._scraped.pop(self._owner.place, None)

    async def _write(self, status: Status, generation: int | None = None) -> None:
        """By default it speaks of the latest generation."""
        before, resource = self.status, self._context.resource
        generation = resource["metadata"]["generation"] if generation is None else generation
        if status.observed_generation != generation:
            status = status.model_copy(update={"observed_generation": generation})
        if self._plain is None or status != before:
            self.status, self._plain = status, status.model_dump(by_alias=True, exclude_none=True)
            self._scraped[self._owner.place] = status
        is_urgent = self._headline(status) != self._headline(before)
        await self._context.status.write(resource, self._plain, urgent=is_urgent)
