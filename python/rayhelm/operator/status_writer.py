"""Writes a cluster's status when it changes, and its counts at most once a second."""

import time

from pydantic import ValidationError

from rayhelm.kube import ApiError, Json
from rayhelm.operator.api import Api
from rayhelm.spec.status import ClusterStatus

_COUNTS_SECONDS = 1


class StatusWriter:
    def __init__(self, api: Api, resource: Json) -> None:
        self._api = api
        self._written_at = 0.0
        try:
            self.status = ClusterStatus.model_validate(resource.get("status") or {})
        except ValidationError:
            # Ray 1.x's operator wrote phases of its own.
            self.status = ClusterStatus()
        self._written = self.status

    @property
    def is_behind(self) -> bool:
        return self.status != self._written

    async def write(self, resource: Json, status: ClusterStatus) -> None:
        generation = resource["metadata"]["generation"]
        self.status = status = status.model_copy(update={"observed_generation": generation})
        recent = time.time() - self._written_at < _COUNTS_SECONDS
        if not self.is_behind or (recent and _headline(status) == _headline(self._written)):
            return
        plain = status.model_dump(by_alias=True, exclude_none=True)
        try:
            await self._api.call(self._api.kube.set_status, resource, plain)
        except ApiError as error:
            # The watch will tell us in a moment that the cluster is gone.
            if error.status != 404:
                raise
        self._written, self._written_at = status, time.time()


def _headline(status: ClusterStatus) -> object:
    return status.observed_generation, status.phase, status.conditions, status.head
