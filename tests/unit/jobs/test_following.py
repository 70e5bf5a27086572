"""A Job's pod follows its run. The head is a stand-in, and the tests play the operator."""

import asyncio
import io
import json
import random
import subprocess
import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from rayhelm.api.times import timestamp
from rayhelm.clients.dashboard import DashboardError, RayJob
from rayhelm.errors import RayhelmError
from rayhelm.in_pod.waker_program import Waker
from rayhelm.jobs import log, pod, ray_news
from rayhelm.jobs.news import Attempt, News
from rayhelm.jobs.output import Output
from support.shell import wait_until
from support.stand_in_head import StandInHead

pytestmark = pytest.mark.timeout(30)

LONG_AGO = "2026-01-02T03:04:05Z"


@pytest.fixture
def head():
    with StandInHead() as server:
        yield server


@pytest.fixture
def a_pod(head, tmp_path):
    shown = io.BytesIO()
    dashboards = pod.when_awake(f"http://127.0.0.1:{head.server_port}", lambda: "first")

    def follow(source):
        code = pod.follow(source, dashboards, Output(shown, shown), tmp_path / "report")
        return code, json.loads((tmp_path / "report").read_text())

    def lines():
        return shown.getvalue().decode().splitlines()[1:]

    return SimpleNamespace(follow=follow, lines=lines, dashboards=dashboards)


def marks(number, uid="uid"):
    return {"metadata": {"rayhelm/run-uid": uid, "rayhelm/attempt": str(number)}}


def attempt(number, ended=True, **more):
    times = {"started": LONG_AGO} | ({"ended": LONG_AGO} if ended else {})
    return {"id": f"s-{number}", **times, **more}


def news(*attempts, has_last_log=True, **status):
    return News("job", "uid", {"attempts": list(attempts), **status}, has_last_log)


def failed(*attempts, code=3, **more):
    ending = {"state": "Failed", "exitCode": code, "tries": len(attempts), "message": "Why."}
    return news(*attempts, **ending, **more)


def test_it_tells_the_waits_and_copies_each_attempts_log_once(head, a_pod):
    def source():
        yield from [news(message="It is second in the queue.")] * 2
        head.add("s-1", log=b"one\n", **marks(1))
        yield news(attempt(1, ended=False))
        wait_until(lambda: "one" in a_pod.lines(), "its first line", interval=0.01)
        head.add("s-1", "FAILED", b"one\nhalf", **marks(1))
        yield from [news(attempt(1, message="It failed with 2."))] * 2
        head.add("s-2", "FAILED", b"two\n", **marks(2))
        yield failed(attempt(1), attempt(2), log="two\n")

    code, report = a_pod.follow(source())

    assert code == 3
    assert report == {"state": "Failed", "exitCode": 3, "attempts": 2, "reason": "Why."}
    assert a_pod.lines() == [
        "rayhelm: It is second in the queue.",
        "rayhelm: Attempt 1 is Ray job s-1.",
        "one",
        "half",
        "rayhelm: Attempt 1 failed with 2.",
        "rayhelm: Attempt 2 is Ray job s-2.",
        "two",
        "rayhelm: job failed. Why.",
    ]


@pytest.mark.parametrize("code", [137, 143, 255])
def test_a_code_that_asks_for_another_pod_is_only_reported(a_pod, code):
    exit_code, report = a_pod.follow([failed(code=code)])
    assert (exit_code, report["exitCode"]) == (1, code)


@pytest.mark.parametrize("namesake", [marks(1, "other"), marks(2), {}])
def test_the_log_of_a_namesake_is_not_shown_and_the_records_is_waited_for(head, a_pod, namesake):
    head.add("s-1", log=b"another's\n", **namesake)

    a_pod.follow([failed(attempt(1), has_last_log=False), failed(attempt(1), log="own\n")])

    assert [line for line in a_pod.lines() if not line.startswith("rayhelm")] == ["own"]
    assert "from the run's record. The head that ran it has gone." in a_pod.lines()[1]


def test_the_record_completes_a_log_that_went_with_the_head(head, a_pod):
    def source():
        head.add("s-1", log=b"a\nb\n", **marks(1))
        yield news(attempt(1, ended=False))
        wait_until(lambda: "b" in a_pod.lines(), "its lines", interval=0.01)
        head.jobs = {}
        yield failed(attempt(1), log="b\nc\n")

    a_pod.follow(source())
    assert [line for line in a_pod.lines() if len(line) == 1] == ["a", "b", "c"]


def test_what_neither_ray_nor_the_record_has_is_named(a_pod):
    a_pod.follow([failed(attempt(4), attempt(5), earlierAttempts=3, log="x\n" * 16000)])

    said = " ".join(line for line in a_pod.lines() if line != "x")
    for gap in ("attempts up to 3", "log of attempt 4 is missing", "only the last 32 KiB"):
        assert gap in said


def test_a_message_cannot_drive_the_terminal(a_pod):
    a_pod.follow([news(message="a\x1b[2Jb\x07"), failed()])
    assert a_pod.lines()[0] == "rayhelm: ab"


def test_it_does_not_wake_the_real_waker():
    waker = Waker("key")

    async def ask():
        serve = partial(waker._serve_client, 0)
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            await asyncio.to_thread(pod.when_awake(address, lambda: None), "")

    with pytest.raises(RayhelmError, match="asleep"):
        asyncio.run(ask())
    assert waker._state == "waiting"


def test_the_news_file_is_empty_at_first_and_a_missing_log_is_not_awaited_for_ever(tmp_path):
    path = tmp_path / "news.json"
    path.touch()

    def write(seconds_ago):
        status = {"exitCode": 0, "ended": timestamp(time.time() - seconds_ago)}
        (tmp_path / "new").write_text(json.dumps({"name": "job", "uid": "u", "status": status}))
        (tmp_path / "new").replace(path)

    source = pod.news_in(path)
    threading.Timer(0.1, write, [0]).start()
    assert not next(source).has_last_log
    write(60)
    assert next(source).has_last_log


def test_the_program_loads_no_models_and_ends_at_once_when_told_to(tmp_path):
    for name, text in {"job/address": "http://127.0.0.1:1", "run/news.json": ""}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    program = (
        "import pathlib, sys, rayhelm.jobs.__main__ as m; sys.modules['pydantic'] = None;"
        "m._FOLDER = pathlib.Path(sys.argv[1]); m._NEWS = m._FOLDER / 'run/news.json'; m.main()"
    )
    command = [sys.executable, "-c", program, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert pod.OPENING.encode() in process.stdout.readline()
        process.terminate()
        assert process.wait(5) == 143


@pytest.mark.parametrize(
    ("steps", "retries", "expected"),
    [
        ([["RUNNING"], ["SUCCEEDED"]], 0, (0, "Succeeded", 1)),
        ([["FAILED"], ["FAILED", "RUNNING"], ["FAILED", "FAILED"]], 1, (3, "Failed", 2)),
        ([["RUNNING"], ["STOPPED"]], 1, (130, "Stopped", 1)),
        ([["STOPPED"], ["STOPPED", "FAILED"]], 0, (3, "Failed", 1)),
        ([["RUNNING"], []], 0, (1, "Failed", 1)),
        ([["RUNNING"], [], [None, "SUCCEEDED"]], 1, (0, "Succeeded", 2)),
    ],
)
def test_an_older_pod_follows_ray(head, a_pod, monkeypatch, steps, retries, expected):
    def source():
        from_ray = ray_news.news_from_ray(a_pod.dashboards, "job", "uid", retries)
        for states in steps:
            head.jobs = {}
            head.add("other", "SUCCEEDED", **marks(9, "other"))
            for n, state in enumerate(states, 1):
                if state:
                    code = 3 if state == "FAILED" else None
                    head.add(f"s-{n}", state, b"", driver_exit_code=code, **marks(n))
            yield next(from_ray)

    monkeypatch.setattr(ray_news, "_POLL_SECONDS", 0)
    code, report = a_pod.follow(source())
    assert (code, report["state"], report["attempts"]) == expected


@pytest.mark.parametrize("seed", range(20))
def test_rays_log_is_copied_once_however_it_is_cut(seed, monkeypatch):
    monkeypatch.setattr(log, "_RECONNECT_SECONDS", 0)
    monkeypatch.setattr(log, "_LOOK_SECONDS", 0)
    rng = random.Random(seed)
    whole, copied = rng.randbytes(500), bytearray()

    def serve(_, follow):
        position, end = 0, rng.randrange(400) if follow else 500
        while position < end:
            size = rng.randint(1, 40)
            yield whole[position : position + size]
            position += size
        if follow:
            raise DashboardError(0, "Cut.")

    dashboard = SimpleNamespace(
        log=serve, session=str, job=lambda _: RayJob("id", "RUNNING", node="head")
    )
    copy = log.LogCopy(lambda _: dashboard, Attempt("id", 1, None), copied.extend)
    copy.stream()
    wait_until(lambda: len(copied) >= 100, "a part", interval=0.001)
    copy.close()
    assert bytes(copied) + copy.unseen(whole[rng.randrange(90) :]) == whole

    copy.catch_up()
    assert copied == whole
