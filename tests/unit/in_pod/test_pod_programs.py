"""The two programs that run on the user's Python: the waker, and the hook in Serve's proxies."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from rayhelm.in_pod import proxy_hook, waker_program

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS, ACK = b"\0\0\6\4\0\0\0\0\0\0\4\0\1\0\0", b"\0\0\0\4\1\0\0\0\0"
WINDOW_UPDATE = b"\0\0\4\x08\0\0\0\0\0\0\0\1\0"


@asynccontextmanager
async def waker(monkeypatch):
    """Gives the operator's connection, and what makes a client's. The head echoes."""

    async def echo(reader, writer):
        while chunk := await reader.read(100):
            writer.write(chunk)
        writer.close()

    head = await asyncio.start_server(echo, "127.0.0.1", 0)
    port, ports, start = head.sockets[0].getsockname()[1], {}, asyncio.start_server
    listening = asyncio.Event()

    # The head has the port that the waker takes in a pod of its own.
    async def elsewhere(serve, port):
        server = await start(serve, "127.0.0.1", 0)
        ports[port] = server.sockets[0].getsockname()[1]
        if port == 1:
            listening.set()

    monkeypatch.setattr(asyncio, "start_server", elsewhere)
    running = asyncio.create_task(waker_program.Waker("key").run(1, [port]))
    await listening.wait()
    operator = await asyncio.open_connection("127.0.0.1", ports[1])
    assert await operator[0].readline() == b"waiting\n"
    yield operator, lambda: asyncio.open_connection("127.0.0.1", ports[port]), running
    running.cancel()


def test_the_waker_relays_what_it_held_only_to_the_operators_head_and_then_ends(monkeypatch):
    monkeypatch.setattr(waker_program, "_PARTING_SECONDS", 0.01)

    async def play():
        async with waker(monkeypatch) as ((states, orders), connect, running):
            reader, writer = await connect()
            writer.write(b"GET /api/jobs/ HTTP/1.1\r\n\r\n")
            writer.write_eof()
            assert await states.readline() == b"asked\n"
            orders.write(b"guess no-address\nkey 127.0.0.1\n")
            assert await reader.read() == b"GET /api/jobs/ HTTP/1.1\r\n\r\n"
            assert await states.readline() == b"relaying\n"
            await running

    asyncio.run(play())


@pytest.mark.parametrize("split", [len(PREFACE), len(PREFACE) + 4, 100])
def test_the_waker_greets_a_grpc_client_and_hides_that_from_the_head(monkeypatch, split):
    sent = PREFACE + SETTINGS + WINDOW_UPDATE

    async def play():
        async with waker(monkeypatch) as ((_, orders), connect, _):
            reader, writer = await connect()
            writer.write(sent[:split])
            assert await reader.readexactly(9) == b"\0\0\0\4\0\0\0\0\0"
            writer.write(sent[split:] + ACK + b"a call")
            writer.write_eof()
            orders.write(b"key 127.0.0.1\n")
            assert await reader.read() == sent + b"a call"

    asyncio.run(play())


@pytest.mark.parametrize(
    ("request_", "state"),
    [
        (b"", b"relaying\n"),
        (b"GET /api/gcs_healthz HTTP/1.1\r\n\r\n", b"relaying\n"),
        (b"GET / HTTP/1.1\r\nUser-Agent: GoogleHC/1.0\r\n\r\n", b"relaying\n"),
        (b"GET /-/wake HTTP/1.1\r\n\r\n", b"asked\n"),
    ],
)
def test_the_waker_answers_checks_itself_and_only_a_knock_asks(monkeypatch, request_, state):
    async def play():
        async with waker(monkeypatch) as ((states, orders), connect, _):
            reader, writer = await connect()
            writer.write(request_)
            writer.write_eof()
            assert (await reader.read()).startswith(b"HTTP/1.1 200") == bool(request_)
            orders.write(b"key 127.0.0.1\n")
            assert await states.readline() == state

    asyncio.run(play())


def test_the_hook_closes_each_old_connection_and_tells_while_it_is_busy(monkeypatch, tmp_path):
    monkeypatch.setenv("RAYHELM_BUSY_FILE", str(busy := tmp_path / "busy"))
    now, during = 1_800_000_000, []

    async def application(scope, receive, send):
        during.append(int(busy.read_text() or 0))
        await send({"type": "http.response.start", "headers": [(b"a", b"b")]})

    hook = proxy_hook.ConnectionLimit(application, proxy_hook.Activity(lambda: now))

    def closes(port, path="/"):
        sent = []

        async def send(message):
            sent.extend(message["headers"])

        asyncio.run(hook({"type": "http", "path": path, "client": ("ip", port)}, None, send))
        assert (b"a", b"b") in sent
        return (b"connection", b"close") in sent

    assert (closes(1, "/-/healthz"), busy.read_text()) == (False, "")
    assert not closes(1)
    assert during[-1] == now + 30
    assert int(busy.read_text()) == now + 4
    now += 6
    assert [closes(2), closes(1), closes(1)] == [False, True, False]


@pytest.mark.parametrize("ending", ["its pod", "its replica", "the application"])
def test_the_hook_closes_a_websocket_properly_and_once(monkeypatch, tmp_path, ending):
    monkeypatch.setenv("RAYHELM_BUSY_FILE", str(busy := tmp_path / "busy"))
    monkeypatch.setattr(proxy_hook, "_LOOK_SECONDS", 0.001)
    now, sent, closed = 1_800_000_000, [], asyncio.Event()

    async def send(message):
        sent.append((message["type"], message.get("code")))
        if "code" in message:
            closed.set()

    async def application(scope, receive, send):
        await send({"type": "websocket.accept"})
        if ending == "its pod":
            (tmp_path / "busy.closing").write_text(f"{now + 1}\n")
            await closed.wait()
            assert int(busy.read_text()) > now
            await send({"type": "websocket.send", "text": "too late"})
        if ending != "its replica":
            await send({"type": "websocket.close", "code": 1000})

    hook = proxy_hook.WebSocketCloser(application, proxy_hook.Activity(lambda: now))
    asyncio.run(hook({"type": "websocket"}, None, send))

    code = 1000 if ending == "the application" else 1012
    assert sent == [("websocket.accept", None), ("websocket.close", code)]
