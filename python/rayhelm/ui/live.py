"""Holds a request until its answer differs from the one that the browser shows."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Hashable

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
    request: Request,
    draw: Callable[[], Response],
    source: Callable[[], Hashable],
    rest_seconds: float = 0,
) -> Response:
    """`source` is quick, and gives another value whenever `draw` might give another answer.

    An answer's version is the digest of its body, and that of the source it was drawn from.
    """
    shown, _, drawn_from = request.headers.get(SHOWN, "").partition(".")
    earliest, deadline = time.monotonic() + rest_seconds, time.monotonic() + _LONGEST_SECONDS
    while True:
        if shown:
            await asyncio.sleep(_PACE_SECONDS)
            is_over = time.monotonic() >= deadline or state_of(request).is_ending()
            if is_over or await request.is_disconnected():
                return Response(status_code=204, headers={VERSION: shown})
        now = str(hash(source()))
        if shown and (now == drawn_from or time.monotonic() < earliest):
            continue
        drawn_from, began = now, time.monotonic()
        response = await run_in_threadpool(draw)
        if (digest := hashlib.sha256(response.body).hexdigest()[:16]) != shown:
            response.headers[VERSION] = version = f"{digest}.{drawn_from}"
            # The one header of a page that its script can read.
            response.headers["Server-Timing"] = f'version;desc="{version}"'
            return response
        # A page that is slow to draw must leave time for the others.
        earliest = time.monotonic() + 4 * (time.monotonic() - began)
