"""Asks one of Serve's proxies what `in_pod/proxy_hook.py` has counted there."""

import asyncio
import ssl
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import cache

from pydantic import BaseModel, NonNegativeInt

_ANSWER_SECONDS = 3
_CLASSES_PER_DOUBLING = 4


class Tally(BaseModel, defer_build=True):
    """Requests that have ended."""

    errors: NonNegativeInt = 0
    latencies: dict[int, NonNegativeInt] = {}
    """How many there were of each class. Class n took up to 2 ** (n / 4) ms."""

    @property
    def requests(self) -> int:
        return sum(self.latencies.values())

    @classmethod
    def total(cls, parts: Sequence["Tally"]) -> "Tally":
        latencies = sum((Counter(each.latencies) for each in parts), Counter[int]())
        return cls(errors=sum(each.errors for each in parts), latencies=latencies)

    def since(self, before: "Tally") -> "Tally":
        """A proxy that has restarted counts from zero."""
        if Counter(before.latencies) - Counter(self.latencies) or before.errors > self.errors:
            return self
        latencies = Counter(self.latencies) - Counter(before.latencies)
        return Tally(errors=self.errors - before.errors, latencies=latencies)

    def milliseconds(self, quantile: float) -> int | None:
        """Within which that share of the requests has ended."""
        left = quantile * self.requests
        for number, count in sorted(self.latencies.items()):
            if (left := left - count) <= 0:
                return round(2 ** (min(number, 128) / _CLASSES_PER_DOUBLING))
        return None


async def read_tally(host: str, port: int, has_tls: bool, service_uid: str) -> Tally | None:
    """None if it does not tell. An older pod takes this for a probe, so no application sees it."""
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            context = _unverified() if has_tls else None
            reader, writer = await asyncio.open_connection(host, port, ssl=context)
            with closing(writer):
                writer.write(f"GET /-/healthz HTTP/1.0\r\nrayhelm: {service_uid}\r\n\r\n".encode())
                await reader.readuntil(b"\r\n\r\n")
                return Tally.model_validate_json(await reader.readline())
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        return None


@cache
def _unverified() -> ssl.SSLContext:
    """As the kubelet's probe is: the certificate names the Service, and not this pod."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
