"""Asks one of Serve's proxies for its tally."""

import asyncio
import ssl
from contextlib import closing
from functools import cache

from rayhelm.clients.dashboard.tally import Tally

_ANSWER_SECONDS = 3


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
