"""The lines of a log that a page asks for, or all of it as a download."""

from collections.abc import Callable, Hashable
from functools import partial

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from rayhelm.errors import NotFound
from rayhelm.sdk import records
from rayhelm.sdk.log_stream import LogStream, Pulled
from rayhelm.sdk.serve_logs import ServeLogs
from rayhelm.ui import live
from rayhelm.ui.open_log import OpenLog
from rayhelm.ui.paging import whole_number
from rayhelm.ui.state import state_of

ALL_REPLICAS = "all"
_MOST_LINES = 1000


async def of_run(request: Request) -> Response:
    fleet, (namespace, name) = state_of(request).fleet, request.path_params.values()
    target, uid = fleet.target(namespace), fleet.run(namespace, name)["metadata"]["uid"]

    def stream() -> Pulled:
        # The watch keeps no logs.
        if (record := records.get(target, name)) is None:
            raise NotFound(f"The record of {name} has been deleted.")
        return LogStream(target, record, follow=True)

    return await _answer(request, uid, stream, name)


async def of_replica(request: Request) -> Response:
    fleet, (namespace, name, replica) = state_of(request).fleet, request.path_params.values()
    uid = fleet.cluster(namespace, name)["metadata"]["uid"]
    logs = ServeLogs(
        fleet.target(namespace), name, replica=None if replica == ALL_REPLICAS else replica
    )
    stream = partial(Pulled, lambda output: logs.copy(output, follow=True, closed=output.closed))
    return await _answer(request, (uid, replica), stream, name)


async def _answer(
    request: Request, key: Hashable, stream: Callable[[], Pulled], name: str
) -> Response:
    logs, create = state_of(request).logs, partial(OpenLog, stream)
    log = logs.get(key, create)
    if "download" in request.query_params:
        headers = {"Content-Disposition": f'attachment; filename="{name}.log"'}
        return StreamingResponse(log.spool.blocks(), headers=headers, media_type="text/plain")
    if log.has_failed and not request.headers.get(live.SHOWN):
        logs.drop(key)
        log = logs.get(key, create)
    return await live.next_answer(request, partial(_window, log, request.query_params), log.version)


def _window(log: OpenLog, query: QueryParams) -> Response:
    """`count` of the lines that hold `find`, from the `first` of those, or else the last ones."""
    is_growing, found = log.is_growing, log.spool.find(query.get("find", ""))
    count = min(whole_number(query.get("count")) or _MOST_LINES, _MOST_LINES)
    if (first := whole_number(query.get("first"))) is None:
        first = max(len(found) - count, 0)
    return JSONResponse(
        {
            "first": first,
            "lines": [(n + 1, log.spool.line(n)) for n in found[first : first + count]],
            "matches": len(found),
            "total": len(log.spool),
            "open": is_growing,
            "remarks": list(log.remarks),
            "warnings": list(log.warnings),
        }
    )
