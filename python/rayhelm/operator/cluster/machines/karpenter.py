"""Whether Karpenter is installed, which any account may ask."""

import asyncio
import math
from contextlib import suppress
from functools import partial

from rayhelm.clients.kube import ApiError
from rayhelm.operator.runtime.controller import Context

_AGAIN_SECONDS, _RETRY_SECONDS = 600, 30


class KarpenterLookup:
    """One for all clusters."""

    def __init__(self) -> None:
        self._is_installed, self._due = False, -math.inf
        self._asking = asyncio.Lock()

    async def is_installed(self, context: Context) -> bool:
        api, clock = context.api, context.env.monotonic
        async with self._asking:
            if clock() >= self._due:
                self._due = clock() + _RETRY_SECONDS
                with suppress(ApiError):
                    self._is_installed = await api.read(partial(api.kube.has_group, "karpenter.sh"))
                    self._due = clock() + _AGAIN_SECONDS
        return self._is_installed
