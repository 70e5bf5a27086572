"""Admits only the browser that was given the token, and only requests that it means.

Any web site can make a browser call loopback, and any user of this machine can call it directly.
"""

import hmac
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from rayhelm.ui.dashboards import cluster_at

TOKEN = "token"
_OWN_HOSTS = ("127.0.0.1", "localhost")
_READING = ("GET", "HEAD")
_NO_TOKEN = (
    "This browser has not been given the page's token.\n\n"
    "Open the address that `rayhelm ui` printed, and then this one again. "
    "Each start of the command has a new token."
)


@dataclass(frozen=True)
class Tokens:
    page: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    def of_host(self, host: str) -> str:
        """A dashboard runs its cluster's code, so its token must open nothing else."""
        if host in _OWN_HOSTS:
            return self.page
        return hmac.new(self.page.encode(), host.encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    tokens: Tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send)

    def _intercept(self, request: Request) -> Response | None:
        authority = request.headers.get("host", "")
        host, _, port = authority.partition(":")
        # Another name that leads here is a web site's own, by which it could read the answers.
        if not (host in _OWN_HOSTS or cluster_at(host)) or not (port or "0").isdecimal():
            return PlainTextResponse("Open this page at 127.0.0.1 or localhost.", 421)
        if _is_foreign(request, f"http://{authority}"):
            return PlainTextResponse("Another site may not call this page.", 403)
        # Cookies know no ports, and two of these commands may run at once.
        cookie, token = f"rayhelm-{port}", self.tokens.of_host(host)
        offered = request.query_params.get(TOKEN)
        if not any(_is_same(each, token) for each in (offered, request.cookies.get(cookie))):
            return PlainTextResponse(_NO_TOKEN, 401)
        if offered is None:
            return None
        bare = URL(scope=request.scope).remove_query_params(TOKEN)
        response = RedirectResponse(bare, 303)
        # Not `strict`, which would hold the cookie back from a link in a chat.
        response.set_cookie(cookie, token, httponly=True, samesite="lax")
        return response


def _is_foreign(request: Request, own_origin: str) -> bool:
    """Another site may link to a page, and nothing more. No GET changes anything."""
    origin = request.headers.get("origin")
    if origin or request.method not in _READING:
        return origin != own_origin
    is_link = request.headers.get("sec-fetch-dest") == "document"
    return not is_link and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _is_same(offered: str | None, token: str) -> bool:
    return hmac.compare_digest((offered or "").encode(), token.encode())
