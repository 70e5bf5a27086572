import asyncio

import pytest
from starlette.datastructures import Headers
from starlette.responses import Response

from rayhelm.ui.guard import Guard, Tokens

TOKENS = Tokens("secret")
PAGE, DASHBOARD = "127.0.0.1:8266", "demo.ml.localhost:8266"
COOKIE = "rayhelm-8266=secret"


def ask(target="/runs", method="GET", host=PAGE, **headers):
    """The status and the headers of the answer. The application behind the guard gives 204."""
    path, _, query = target.partition("?")
    named = {key.replace("_", "-"): value for key, value in (headers | {"host": host}).items()}
    scope = {"type": "http", "method": method, "path": path, "query_string": query.encode()}
    sent = []

    async def send(message):
        sent.append(message)

    guard = Guard(Response(status_code=204), TOKENS)
    asyncio.run(guard(scope | {"headers": Headers(named).raw}, None, send))
    return sent[0]["status"], Headers(raw=sent[0]["headers"])


def test_the_token_becomes_a_cookie_and_leaves_the_address():
    status, headers = ask("/runs?token=secret&state=Failed")
    assert (status, headers["location"]) == (303, f"http://{PAGE}/runs?state=Failed")
    assert headers["set-cookie"] == f"{COOKIE}; HttpOnly; Path=/; SameSite=lax"


@pytest.mark.parametrize(
    ("status", "request_"),
    [
        (204, {"cookie": COOKIE}),
        (204, {"cookie": COOKIE, "host": "localhost:8266"}),
        (204, {"cookie": COOKIE, "method": "POST", "origin": f"http://{PAGE}"}),
        (204, {"cookie": COOKIE, "sec_fetch_site": "cross-site", "sec_fetch_dest": "document"}),
        (401, {}),
        (401, {"target": "/static/page.css"}),
        (401, {"target": "/?token="}),
        (401, {"target": "/?token=s%C3%A9cret"}),
        (401, {"cookie": "rayhelm-8266=old"}),
        (401, {"cookie": "rayhelm-9000=secret"}),
        (421, {"cookie": COOKIE, "host": "site.test:8266"}),
        (421, {"cookie": COOKIE, "host": "127.0.0.1.site.test:8266"}),
        (421, {"cookie": COOKIE, "host": "demo.ml.localhost.site.test:8266"}),
        (421, {"cookie": COOKIE, "host": "127.0.0.1:8266@site.test"}),
        (403, {"cookie": COOKIE, "method": "POST"}),
        (403, {"cookie": COOKIE, "method": "POST", "origin": "null"}),
        (403, {"cookie": COOKIE, "method": "POST", "origin": "http://127.0.0.1:8265"}),
        (403, {"cookie": COOKIE, "origin": f"http://{DASHBOARD}"}),
        (403, {"cookie": COOKIE, "sec_fetch_site": "same-site", "sec_fetch_dest": "image"}),
    ],
)
def test_who_gets_in(status, request_):
    assert ask(**request_)[0] == status


def test_a_dashboards_token_opens_only_that_dashboard():
    own = f"rayhelm-8266={TOKENS.of_host('demo.ml.localhost')}"
    hosts = DASHBOARD, "other.ml.localhost:8266", PAGE
    assert [ask(host=host, cookie=own)[0] for host in hosts] == [204, 401, 401]
    assert ask(host=DASHBOARD, cookie=COOKIE)[0] == 401
