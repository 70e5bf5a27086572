"""Holds a request until its answer differs from the one that the browser shows."""

import asyncio
import hashlib
import time
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from rayhelm.ui.state import state_of

SHOWN, VERSION = "Rayhelm-Shown", "Rayhelm-Version"
# So many changes at once cost one drawing.
_PACE_SECONDS = 0.2
# A bill grows and a Lease grows old without any change, so all is drawn again after this.
_LONGEST_SECONDS = 15


def is_update(request: Request) -> bool:
    """Whether an open page asks, and not somebody who opens one."""
    return SHOWN in request.headers


async def next_answer(
    request: Request, draw: Callable[[], Response], version: Callable[[], object]
) -> Response:
    """`version` is quick, and changes whenever `draw` might."""
    shown, deadline = request.headers.get(SHOWN), time.monotonic() + _LONGEST_SECONDS
    rest = _PACE_SECONDS if shown else 0
    while True:
        await asyncio.sleep(rest)
        drawn, began = version(), time.monotonic()
        response = await run_in_threadpool(draw)
        digest = hashlib.sha256(response.body).hexdigest()[:16]
        if digest != shown:
            response.headers[VERSION] = digest
            return response
        # A page that is slow to draw must leave time for the others.
        rest = 2 * (time.monotonic() - began)
        while True:
            is_over = time.monotonic() >= deadline or state_of(request).is_ending()
            if is_over or await request.is_disconnected():
                return Response(status_code=204, headers={VERSION: digest})
            await asyncio.sleep(_PACE_SECONDS)
            if version() != drawn:
                break
