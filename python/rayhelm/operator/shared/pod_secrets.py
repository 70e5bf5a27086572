"""Reads the Secrets that Ray's pods were given, only so that no status or Event quotes them."""

import base64
import math
from collections.abc import Set

from rayhelm.clients.kube import SECRETS, ApiError
from rayhelm.operator.runtime.controller import LoopContext

# A running pod keeps a value that its Secret has lost, so they are read now and then as well.
_FRESH_SECONDS = 300


class PodSecrets:
    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._read_at: dict[str, float] = {}
        self._quoted: Set[str] = frozenset()

    async def learn(self, names: Set[str], quoted: Set[str]) -> None:
        """`quoted` is all that the pods have said and that a status may repeat."""
        context, now = self._context, self._context.env.monotonic()
        oldest = now if quoted - self._quoted else now - _FRESH_SECONDS
        self._quoted, unread = quoted, None
        # A pod's last words stay in the status after the pod has gone.
        owed = {name for name, read_at in self._read_at.items() if read_at == -math.inf}
        for name in sorted(owed | names):
            if self._read_at.get(name, -math.inf) >= oldest:
                continue
            try:
                secret = await context.api.get(SECRETS, name) or {}
            except ApiError:
                self._read_at[name], unread = -math.inf, name
                continue
            self._read_at[name] = now
            for encoded in (secret.get("data") or {}).values():
                context.redactor.hide(base64.b64decode(encoded).decode(errors="replace"))
        context.redactor.withhold_output(unread)
