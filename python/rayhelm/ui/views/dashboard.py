"""The way into Ray's own dashboard."""

from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from rayhelm.errors import NotFound
from rayhelm.sdk.head import Head
from rayhelm.sdk.target import address_of
from rayhelm.ui.dashboards import Relay, cluster_at, host_of
from rayhelm.ui.guard import TOKEN
from rayhelm.ui.state import state_of

_WAKING_SECONDS = 600


def enter(request: Request) -> Response:
    state = state_of(request)
    host = host_of(*address_of(state.fleet.cluster(**request.path_params)))
    there = request.base_url.replace(hostname=host)
    return RedirectResponse(there.include_query_params(**{TOKEN: state.tokens.of_host(host)}), 303)


def forward(request: Request) -> Response:
    state = state_of(request)
    if (address := cluster_at(request.url.hostname or "")) is None:
        raise NotFound("No cluster has this address.")
    namespace, name = address
    relay = state.relays.get(address, partial(Relay, state.fleet.target(namespace), name))
    return relay.forward(request)


def wake(request: Request) -> Response:
    """Answers once the head is ready."""
    fleet = state_of(request).fleet
    namespace, name = address_of(fleet.cluster(**request.path_params))
    Head(fleet.target(namespace), name, _WAKING_SECONDS).dial("dashboard").close()
    return Response(status_code=204)
