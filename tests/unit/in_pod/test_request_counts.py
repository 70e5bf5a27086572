"""What the hook in Serve's proxy counts, as the operator's client reads it over a real socket."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import grpc
import pytest

from rayhelm.clients.dashboard.proxy import read_tally
from rayhelm.clients.dashboard.tally import Tally
from rayhelm.in_pod import proxy_hook

UID = "the-services-uid"


async def serves_proxy(scope, receive, send):
    """A STAND-IN, which answers with the status that the path names."""
    if scope["path"] == "/crash":
        raise RuntimeError
    status = int(scope["path"][1:]) if scope["path"][1:].isdigit() else 200
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body", "body": b"success"})


def told(application, paths, uid=UID):
    async def call(path, headers, write):
        async def send(message):
            write(message.get("body", b"HTTP/1.1 200 OK\r\n\r\n"))

        with suppress(RuntimeError):
            await application({"type": "http", "path": path, "headers": headers}, None, send)

    async def serve(reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).strip().splitlines()
        headers = [tuple(line.split(b": ")) for line in lines]
        await call(first.split()[1].decode(), headers, writer.write)
        writer.close()

    async def play():
        for path in paths:
            await call(path, [], lambda _: None)
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            return await read_tally(*server.sockets[0].getsockname(), False, uid)

    return asyncio.run(play())


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(proxy_hook, "SERVICE_UID", UID)
    return proxy_hook.RequestCounter(serves_proxy, proxy_hook.Tally())


def test_the_servers_faults_are_errors_and_probes_are_no_requests(hook):
    tally = told(hook, ["/200", "/404", "/422", "/500", "/408", "/crash", "/-/healthz"])

    assert (tally.requests, tally.errors) == (6, 3)


def test_a_stranger_is_told_nothing_and_an_older_pod_tells_nothing(hook):
    assert told(hook, ["/200"], uid="a guess") is None
    assert told(serves_proxy, ["/200"]) is None


def test_grpc_calls_count_by_their_status():
    class Proxy:
        async def proxy_request(self, proxy_request):
            yield b"an answer"
            yield SimpleNamespace(code=proxy_request.code)

    async def call(code, is_probe=False):
        request = SimpleNamespace(code=code, is_health_request=is_probe, is_route_request=False)
        return [each async for each in Proxy().proxy_request(proxy_request=request)]

    proxy_hook.count_grpc_requests(Proxy, tally := proxy_hook.Tally())
    for name in ("OK", "INVALID_ARGUMENT", "INTERNAL", "DEADLINE_EXCEEDED"):
        assert asyncio.run(call(grpc.StatusCode[name]))[0] == b"an answer"
    asyncio.run(call(grpc.StatusCode.UNAVAILABLE, is_probe=True))

    assert (tally.latencies.total(), tally.errors) == (4, 2)


@pytest.mark.parametrize("milliseconds", [3, 100, 45_000])
def test_a_latency_is_rounded_up_by_less_than_a_fifth(monkeypatch, milliseconds):
    counted = proxy_hook.Tally()
    monkeypatch.setattr(proxy_hook.time, "monotonic", lambda: milliseconds / 1000)

    counted.add(0, has_failed=False)

    assert milliseconds <= Tally(**vars(counted)).milliseconds(0.5) < 1.2 * milliseconds


def test_a_restarted_proxy_counts_from_zero():
    before, after = Tally(errors=2, latencies={4: 9}), Tally(errors=3, latencies={4: 10, 8: 1})

    assert after.since(before) == Tally(errors=1, latencies={4: 1, 8: 1})
    assert before.since(after) == before
