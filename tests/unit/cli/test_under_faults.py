"""What the commands say of a head that refuses, is silent, sleeps or has lost a log."""

import itertools
import json
import time

import pytest

from rayhelm.cli.commands import connect
from rayhelm.cli.main import main
from rayhelm.clients.dashboard import TOKEN_REFUSED, Dashboard
from rayhelm.clients.kube import Kube
from rayhelm.sdk import chart_jobs
from support.stand_in_head import READY, StandInApi, StandInHead

pytestmark = pytest.mark.timeout(30)

REFUSED = "does not accept the token"
OPENING = "rayhelm: This pod follows the run nightly."
FIRST_ATTEMPT = "rayhelm: Attempt 1 is Ray job series-1."
SILENT = "rayhelm: Ray's dashboard does not answer. Waiting for the cluster."
# The status of the moment before a sleep, as this operator and as earlier ones write it.
CLOSING = [
    {"phase": phase, "head": {"pod": "head", "ready": ready}, "sleep": {"waker": "waker"}}
    for phase, ready in (("Running", True), ("Running", False), ("Sleeping", False))
]


@pytest.fixture
def head():
    with StandInHead() as server:
        yield server
        server.shutdown()


@pytest.fixture
def api(head, monkeypatch):
    api = StandInApi(head)
    monkeypatch.setattr(Kube, "connect", lambda *_, **__: api)
    monkeypatch.setattr("rayhelm.sdk.head.open_tunnel", api.open_tunnel)
    return api


@pytest.fixture
def rayhelm(api, capfd):
    return lambda words: (main(words.split()), *capfd.readouterr())


def attempt(number, job="nightly"):
    return {"metadata": {"rayhelm/run-uid": f"uid-{job}", "rayhelm/attempt": str(number)}}


def pending(needs):
    return {"status": "PENDING", "metadata": {"rayhelm/needs": needs}}


def once_submitted(head, event):
    """Lets the event strike at the second call that the head gets after the submission."""
    calls = itertools.count(1)
    head.before_answer = lambda: head.jobs and next(calls) == 2 and event()


@pytest.mark.parametrize(
    "command", ["run -- true", "logs train", "logs -f train", "stop train", "jobs", "suspend demo"]
)
def test_a_refused_token_ends_the_command_at_once_with_that_cause(head, api, rayhelm, command):
    head.add("train")
    api.set_token("second")
    began = time.monotonic()

    code, _, said = rayhelm(command)

    assert (code, REFUSED in said, time.monotonic() - began < 5) == (1, True, True)
    assert not any(claim in said for claim in ("no run", "no record", "Started", "is not known"))


def test_connect_warns_of_a_refused_token(api, rayhelm, monkeypatch):
    monkeypatch.setattr(connect, "_run_command", lambda *_: 0)
    command = "connect demo --client-port=0 --dashboard-port=0 -- true"
    assert REFUSED not in rayhelm(command)[2]
    api.set_token("second")
    assert REFUSED in rayhelm(command)[2]


def test_a_token_that_works_is_kept_until_the_head_refuses_it(head):
    secret = ["first"]
    dashboard = Dashboard(f"http://127.0.0.1:{head.server_port}", lambda: secret[0])
    assert dashboard.jobs() == []
    secret[0] = "second"
    assert dashboard.jobs() == []


def test_a_run_learns_the_token_of_a_new_head(head, api, rayhelm):
    def replace_head():
        head.token, head.jobs = "second", {}
        api.set_token("second")

    once_submitted(head, replace_head)
    code, _, said = rayhelm("run -- true")
    assert (code, "was lost with the head" in said) == (1, True)


def test_the_timeout_bounds_the_wait_before_a_submission_and_after_it(head, rayhelm):
    head.is_down = True
    code, _, said = rayhelm("run --timeout=0 -- true")
    assert (code, "Gave up on cluster demo" in said, "does not answer" in said) == (1, True, True)

    head.is_down = False
    once_submitted(head, lambda: setattr(head, "is_down", True))
    code, _, said = rayhelm("run --timeout=1 -- true")
    assert (code, f"rayhelm logs -f {next(iter(head.jobs))}" in said) == (1, True)


@pytest.mark.parametrize(("flag", "is_refused"), [("--timeout=0", False), ("", True)])
def test_a_job_that_cannot_begin_is_taken_back(api, rayhelm, monkeypatch, flag, is_refused):
    waits = f"rayhelm: {TOKEN_REFUSED} Waiting for the cluster." if is_refused else SILENT
    api.add_job("nightly", [OPENING, waits])
    monkeypatch.setattr(chart_jobs, "start", lambda *_: api.objects["Job", "nightly"])

    code, _, said = rayhelm(f"run --job=train {flag}")

    assert (code, REFUSED in said, "It had not begun" in said) == (1, is_refused, True)
    assert ("Job", "nightly") not in api.objects


def test_a_job_that_has_begun_is_left_to_run_when_the_wait_ends(api, rayhelm, monkeypatch):
    api.add_job("nightly", [OPENING, FIRST_ATTEMPT, SILENT])
    monkeypatch.setattr(chart_jobs, "start", lambda *_: api.objects["Job", "nightly"])

    code, _, said = rayhelm("run --job=train --timeout=0")

    assert (code, "How nightly ends is not known" in said) == (1, True)
    assert ("Job", "nightly") in api.objects


def test_a_job_whose_head_is_silent_is_neither_pending_nor_stopped(head, api, rayhelm):
    api.add_job("nightly", [])
    head.is_down = True

    code, shown, _ = rayhelm("jobs -ojson")
    [run], [unasked] = json.loads(shown).values()
    assert (code, run["state"], run["attempts"], unasked["cluster"]) == (1, "Unknown", None, "demo")
    code, shown, said = rayhelm("stop nightly")
    assert (code, shown, "may still run in Ray" in said) == (1, "", True)


@pytest.mark.parametrize("status", CLOSING)
def test_just_before_a_sleep_the_head_is_asked_and_the_waker_is_not(head, api, rayhelm, status):
    head.add("over", "SUCCEEDED", log=b"done\n")
    head.add("just-arrived")
    api.set_status(status)

    assert rayhelm("logs over")[:2] == (0, "done\n")
    assert "over" in rayhelm("jobs")[1]
    assert "the job just-arrived" in rayhelm("suspend demo")[2]
    assert rayhelm("stop just-arrived")[:2] == (0, "Stopped just-arrived.\n")
    assert "waker" not in api.dialled


def test_just_before_a_sleep_a_run_has_the_cluster_stay_before_it_submits(api, rayhelm):
    api.set_status(CLOSING[0])
    assert "It is about to sleep" in rayhelm("status demo")[1]
    api.on_knock = lambda: api.set_status(READY)

    assert rayhelm("run --detach -- true")[0] == 0
    assert api.dialled[0] == "waker"


@pytest.mark.parametrize(
    ("status", "why"),
    [
        ({"phase": "Sleeping", "sleep": {"waker": "waker"}}, "is asleep"),
        ({"phase": "Suspended"}, "is suspended"),
        ({"phase": "Updating", "head": {"pod": "head"}}, "has no head to ask"),
    ],
)
def test_a_run_that_no_head_can_tell_of_is_not_said_not_to_exist(api, rayhelm, status, why):
    api.set_status(status)
    del api.objects["Pod", "head"]

    for command, expected in (("logs train", 1), ("stop train", 1), ("jobs", 0)):
        code, _, said = rayhelm(command)
        assert (code, why in said, "no run" in said or "no record" in said) == (
            expected,
            True,
            False,
        )
    assert "waker" not in api.dialled


def test_a_run_is_absent_once_every_head_has_answered(rayhelm):
    assert "has no record of a run train" in rayhelm("logs train")[2]
    assert rayhelm("jobs") == (0, "", "rayhelm: Found no run in namespace ml.\n")


def test_every_cluster_of_a_service_is_asked(head, api, rayhelm):
    head.add("train")
    member = {"name": "demo", "state": "Draining", "capacityPercent": 0}
    api.put("RayService", "api", spec={}, status={"serve": {"clusters": [member]}})

    assert "the job train" in rayhelm("suspend api")[2]
    assert rayhelm("stop train --cluster=api")[0] == 0


@pytest.mark.parametrize("status", [{}, {"phase": "Updating", "head": {"pod": "head"}}])
def test_suspend_takes_no_pod_that_runs_for_idle(head, api, rayhelm, status):
    head.is_down = True
    api.set_status(status)
    assert "cannot be asked" in rayhelm("suspend demo")[2]


def test_suspend_sees_an_actor_that_restarts_and_one_behind_many_helpers(head, rayhelm):
    head.actors = [{"class_name": "_Helper", "state": "ALIVE"}] * 100
    head.actors += [
        {"class_name": "A", "state": "ALIVE"},
        {"class_name": "B", "state": "RESTARTING"},
    ]
    assert "the actor A\n  the actor B" in rayhelm("suspend demo")[2]


@pytest.mark.parametrize("phase", ["Error", None])
def test_cleanup_keeps_an_orphan_that_is_not_known_to_be_idle(api, rayhelm, phase):
    tags = {"app.kubernetes.io/managed-by": "rayhelm", "cluster.ray.io/service": "gone"}
    tags["ray-cluster-name"] = "gone"
    api.put("RayCluster", "gone-0a1b2", tags, status={"phase": phase} if phase else {})
    assert "Cluster gone is kept" in rayhelm("cleanup")[2]


def test_what_the_user_may_not_read_is_not_said_to_be_absent(api, rayhelm):
    api.hidden = {"RayService", "Secret"}
    assert "you may not read its RayServices" in rayhelm("status api")[2]
    assert (
        "Nothing is left behind in namespace ml, unless among its secrets" in rayhelm("cleanup")[2]
    )


def test_a_status_in_error_does_not_say_that_nothing_waits(api, rayhelm):
    api.set_status(READY | {"phase": "Error"})
    assert "No work waits" not in rayhelm("status demo")[1]


@pytest.mark.parametrize(
    ("record", "notes"),
    [
        ({"status": "RUNNING"}, []),
        (pending("no resources"), []),
        (pending("CPU=2"), ["The entrypoint needs CPU=2"]),
        ({"status": "PENDING"}, ["This run or other work"] * 2),
        ({"status": "RUNNING", "job_id": "02000000"}, ["This run or other work"] * 2),
    ],
)
def test_a_wait_is_not_told_as_the_runs_own_unless_it_is(head, api, rayhelm, record, notes):
    rows = [{"demand": x, "count": 1, "reason": "Held", "message": "?"} for x in ("GPU=1", "CPU=2")]
    api.set_status(READY | {"waiting": rows})
    head.add("train", **record)
    once_submitted(head, lambda: head.add("train", "SUCCEEDED"))

    *said, end = rayhelm("logs -f train")[2].splitlines()

    assert end == "rayhelm: train succeeded."
    assert len(said) == len(notes)
    assert all(line.startswith(f"rayhelm: {x}") for line, x in zip(said, notes, strict=True))


@pytest.mark.parametrize("kept", [["last", "rayhelm: The job succeeded."], [SILENT], []])
def test_a_log_that_the_kubelet_has_cut_comes_from_ray_or_says_so(head, api, rayhelm, kept):
    api.add_job("nightly", kept, ended=True)
    head.add("series-1", "FAILED", b"one\n", driver_exit_code=3, **attempt(1))
    head.add("series-2", "SUCCEEDED", b"first\nlast\n", start_time=1, **attempt(2))
    code, shown, said = rayhelm("logs nightly")
    assert (code, shown, "exit code 3" in said) == (0, "one\nfirst\nlast\n", True)

    del head.logs["job-driver-series-1.log"]
    code, shown, said = rayhelm("logs nightly")
    assert (code, shown.splitlines(), "not the whole log" in said) == (0, kept, True)
    assert "`rayhelm logs series-2` shows all of attempt 2" in said


@pytest.mark.parametrize("log", [[OPENING, FIRST_ATTEMPT, "a"], [SILENT, FIRST_ATTEMPT, "a"]])
def test_a_whole_log_needs_no_head_and_no_note(api, rayhelm, log):
    api.add_job("nightly", log, ended=True)
    assert rayhelm("logs nightly") == (0, "\n".join([*log, ""]), "")
    assert not api.dialled


def test_the_attempts_that_an_evicted_pod_took_along_are_named(api, rayhelm):
    api.add_job("nightly", [OPENING, "rayhelm: Attached to attempt 3, Ray job s-3."], ended=True)
    assert "The log before attempt 3 went with its pod" in rayhelm("logs nightly")[2]


def test_a_log_that_is_rotated_while_it_is_followed_says_so(api, rayhelm, monkeypatch):
    def rotate(_):
        api.add_job("nightly", [], ended=True)
        api.pod_logs["nightly-0"] = [("2026-01-02T03:05:00", "last")]

    api.add_job("nightly", [OPENING, FIRST_ATTEMPT, "first"])
    monkeypatch.setattr(time, "sleep", rotate)

    code, shown, said = rayhelm("logs -f nightly")

    assert (code, shown.splitlines()[2:]) == (0, ["first", "last"])
    assert "from 2026-01-02T03:04:02Z to 2026-01-02T03:05:00Z may be missing" in said
