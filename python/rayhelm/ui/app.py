"""The routes, and what stands before all of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Host, Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rayhelm.errors import RayhelmError
from rayhelm.ui.guard import Guard
from rayhelm.ui.render import Page, status_for
from rayhelm.ui.state import State
from rayhelm.ui.views import cluster, clusters, cost, dashboard, logs, run, runs

_UNUSED_SECONDS = 120
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_CLUSTER, _RUN = "/clusters/{namespace}/{name}", "/runs/{namespace}/{name}"
_PAGES = {
    "/clusters": Page("clusters", clusters.view, lambda x: [x.clusters, x.services]),
    _CLUSTER: Page("clusters", cluster.view, lambda x: [x.clusters, x.services]),
    f"{_CLUSTER}/replicas/{{replica}}": Page(
        "clusters", cluster.replica, lambda x: [x.clusters, x.services]
    ),
    "/runs": Page("runs", runs.view, lambda x: [x.runs]),
    _RUN: Page("runs", run.view, lambda x: [x.runs]),
    # A bill grows all the time, so each change to any cluster would give another page.
    "/cost": Page("cost", cost.view, lambda x: [x.clusters, x.services, x.runs], rest_seconds=5),
}


def application(state: State) -> Starlette:
    own = [
        Route("/", RedirectResponse("/clusters")),
        *(Route(path, page.endpoint) for path, page in _PAGES.items()),
        Route(f"{_CLUSTER}/dashboard", dashboard.enter),
        Route(f"{_CLUSTER}/wake", dashboard.wake, methods=["POST"]),
        Route(f"{_CLUSTER}/replicas/{{replica}}/log", logs.of_replica),
        Route(f"{_RUN}/log", logs.of_run),
        Route(f"{_RUN}/stop", run.stop, methods=["POST"]),
        Route(f"{_RUN}/rerun", run.rerun, methods=["POST"]),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    app = Starlette(
        routes=[
            Host("{cluster}.localhost", Router([Route("/{path:path}", dashboard.forward)])),
            Mount("", routes=own, middleware=[Middleware(_with_headers)]),
        ],
        middleware=[Middleware(Guard, state.tokens)],
        exception_handlers={RayhelmError: _explain},
        lifespan=_tidying,
    )
    app.state.ours = state
    return app


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def add(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # Logs and commands stay off the browser's disk.
                headers.update({"Cache-Control": "no-cache" if "etag" in headers else "no-store"})
                headers.update(_HEADERS)
            await send(message)

        await app(scope, receive, add)

    return answer


def _explain(_request: Request, error: Exception) -> Response:
    assert isinstance(error, RayhelmError)
    return PlainTextResponse(str(error), status_for(error))


@asynccontextmanager
async def _tidying(app: Starlette) -> AsyncIterator[None]:
    async def tidy() -> None:
        while True:
            await asyncio.sleep(_UNUSED_SECONDS / 4)
            app.state.ours.drop_unused(_UNUSED_SECONDS)

    task = asyncio.create_task(tidy())
    yield
    task.cancel()
    app.state.ours.drop_unused(0)
