"""Turns a view, which says what a page shows, into an endpoint that keeps the page current."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from rayhelm.errors import Forbidden, InvalidInput, NotFound, RayhelmError
from rayhelm.sdk.informer import Informer
from rayhelm.ui import formats, live
from rayhelm.ui.fleet import Fleet, problems_of
from rayhelm.ui.state import state_of

Context = dict[str, Any]
# A page that comes this much later and whole is better than one that fills in.
_FIRST_LIST_SECONDS = 0.5

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: "" if value is None else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= formats.FILTERS
_templates.globals["link"] = formats.link


@dataclass(frozen=True)
class Page:
    section: str
    """Its entry in the navigation."""
    view: Callable[[Request], tuple[str, Context]]
    """Gives a template's name, and its variables."""
    sources: Callable[[Fleet], Sequence[Informer]]
    """What it cannot be whole without."""
    rest_seconds: float = 0
    """Between two updates."""

    @property
    def endpoint(self) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            fleet = state_of(request).fleet
            if not live.is_update(request):
                fleet.start()
            draw = partial(self._draw, request, fleet)
            return await live.next_answer(request, draw, lambda: fleet.version, self.rest_seconds)

        return answer

    def _draw(self, request: Request, fleet: Fleet) -> Response:
        sources, status = self.sources(fleet), 200
        is_loaded = all(x.wait_until(x.has_answered, _FIRST_LIST_SECONDS) for x in sources)
        problems = list(dict.fromkeys(problems_of(*sources)))
        try:
            template, context = self.view(request) if is_loaded else ("loading.html", {})
        except RayhelmError as error:
            template, context, status = "error.html", {"message": str(error)}, status_for(error)
        html = _templates.get_template(template).render(
            context,
            section=self.section,
            problems=problems,
            scopes=sources[0].scopes,
            place=fleet.kube.transport.credentials.context or fleet.kube.transport.host,
            query=request.query_params,
            with_query=partial(_with_query, request),
        )
        return HTMLResponse(html, status)


def status_for(error: RayhelmError) -> int:
    statuses = {InvalidInput: 400, Forbidden: 403, NotFound: 404}
    return next((code for kind, code in statuses.items() if isinstance(error, kind)), 502)


def _with_query(request: Request, **changes: object) -> str:
    query = {**request.query_params, **changes}
    return f"?{urlencode({key: value for key, value in query.items() if value})}"
