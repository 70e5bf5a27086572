"""What the commands say of a head that refuses, is silent, sleeps or has lost a log."""

import time

import pytest

from rayhelm.cli.commands import connect
from rayhelm.cli.main import main
from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube import Kube
from rayhelm.sdk import records
from support.stand_in_head import READY, StandInApi, StandInHead

pytestmark = pytest.mark.timeout(30)

REFUSED = "does not accept the token"
OPENING = "rayhelm: This pod follows the run of its Job."
FIRST_ATTEMPT = "rayhelm: Attempt 1 is Ray job series-1."
# The status of the moment before a sleep, as this operator and as earlier ones write it.
CLOSING = [
    {"phase": phase, "head": {"pod": "head", "ready": ready}, "sleep": {"waker": "waker"}}
    for phase, ready in (("Running", True), ("Running", False), ("Sleeping", False))
]


@pytest.fixture
def head():
    with StandInHead() as server:
        yield server


@pytest.fixture
def api(head, monkeypatch):
    api = StandInApi(head)
    monkeypatch.setattr(Kube, "connect", lambda *_, **__: api)
    monkeypatch.setattr("rayhelm.sdk.head.open_tunnel", api.open_tunnel)
    monkeypatch.setattr(records, "LATE_SECONDS", 0)
    return api


@pytest.fixture
def rayhelm(api, capfd):
    return lambda words: (main(words.split()), *capfd.readouterr())


def attempt(number, job="nightly"):
    return {"metadata": {"rayhelm/run-uid": f"uid-{job}", "rayhelm/attempt": str(number)}}


def test_suspend_says_that_the_token_is_refused(api, rayhelm):
    api.set_token("second")
    code, _, said = rayhelm("suspend demo")
    assert (code, REFUSED in said) == (1, True)


@pytest.mark.parametrize("follow", ["", "-f"])
@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (lambda api: api.set_token("second"), REFUSED),
        (lambda api: api.hidden.add("Secret"), "may not get secrets"),
        (lambda api: setattr(api.head, "is_down", True), "does not answer"),
        (lambda api: api.head.jobs.clear(), "The head that ran it has gone"),
        (lambda api: api.head.logs.clear(), "The node that held it may have gone"),
        (lambda api: api.set_status({"phase": "Sleeping", "sleep": {"waker": "waker"}}), "asleep"),
        (lambda api: api.set_status({"phase": "Suspended"}), "is suspended"),
        (lambda api: api.objects.pop(("RayCluster", "demo")), "has no Ray cluster demo"),
    ],
)
def test_logs_answers_from_the_record_at_once_and_says_why(head, api, rayhelm, follow, fault, why):
    head.add("nightly", "SUCCEEDED", b"first\nlast\n", **attempt(1))
    api.add_run("nightly", "nightly", log="last\n")
    assert rayhelm(f"logs {follow} nightly")[:2] == (0, "first\nlast\n")
    fault(api)
    began = time.monotonic()

    code, shown, said = rayhelm(f"logs {follow} nightly")

    assert (code, shown, time.monotonic() - began < 5) == (0, "last\n", True)
    assert why in said
    assert "waker" not in api.dialled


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


@pytest.mark.parametrize("status", CLOSING)
def test_just_before_a_sleep_the_head_is_asked_and_the_waker_is_not(head, api, rayhelm, status):
    head.add("over", "SUCCEEDED", log=b"done\n", **attempt(1, "over"))
    api.add_run("over", "over")
    head.add("just-arrived")
    api.set_status(status)

    assert rayhelm("logs over")[:2] == (0, "done\n")
    assert "the job just-arrived" in rayhelm("suspend demo")[2]
    assert "waker" not in api.dialled


def test_just_before_a_sleep_connect_has_the_cluster_stay(api, rayhelm, monkeypatch):
    monkeypatch.setattr(connect, "_run_command", lambda *_: 0)
    api.set_status(CLOSING[0])
    assert "It is about to sleep" in rayhelm("status demo")[1]
    api.on_knock = lambda: api.set_status(READY)

    assert rayhelm("connect demo --client-port=0 --dashboard-port=0 -- true")[0] == 0
    assert api.dialled[0] == "waker"


def test_a_run_without_a_record_is_absent(api, rayhelm):
    assert "has no record of a run train" in rayhelm("logs train")[2]
    assert rayhelm("jobs") == (0, "", "rayhelm: Found no run in namespace ml.\n")
    assert "has no Ray cluster dmeo" in rayhelm("jobs dmeo")[2]
    assert not api.dialled


def test_the_log_of_a_later_job_of_the_same_id_is_not_shown(head, api, rayhelm):
    api.add_run("made-up", "By_Hand", notes={"cluster.ray.io/ray-job": "By_Hand"}, log="old\n")
    head.add("By_Hand", log=b"new\n", start_time=1000 * time.time())
    assert rayhelm("logs By_Hand")[:2] == (0, "old\n")


def test_every_cluster_of_a_service_is_asked(head, api, rayhelm):
    head.add("train")
    member = {"name": "demo", "state": "Draining", "capacityPercent": 0}
    api.put("RayService", "api", spec={}, status={"serve": {"clusters": [member]}})

    assert "the job train" in rayhelm("suspend api")[2]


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


@pytest.mark.parametrize("kept", [["last", "rayhelm: nightly succeeded."], [FIRST_ATTEMPT, "x"]])
def test_a_jobs_log_comes_from_ray_or_else_from_its_pod_or_else_its_record(
    head, api, rayhelm, kept
):
    api.add_run("nightly", "series-1", "series-2", pod_log=kept, log="end\n")
    head.add("series-1", "FAILED", b"one\n", **attempt(1))
    head.add("series-2", "SUCCEEDED", b"first\nlast\n", **attempt(2))
    assert rayhelm("logs nightly")[:2] == (0, "one\nfirst\nlast\n")
    assert rayhelm("logs series-2 --tail=2")[:2] == (0, "first\nlast\n")

    del head.logs["job-driver-series-1.log"]
    code, shown, said = rayhelm("logs nightly")
    assert (code, shown.splitlines()) == (0, kept)
    assert ("not the whole log" in said) == (FIRST_ATTEMPT not in kept)

    del api.objects["Pod", "nightly-0"]
    code, shown, said = rayhelm("logs nightly")
    assert (code, shown, "log of attempt 1 is missing" in said) == (0, "first\nlast\n", True)
    head.jobs.clear()
    assert rayhelm("logs nightly")[:2] == (0, "end\n")


def test_a_whole_log_in_a_pod_needs_no_head_and_no_note(head, api, rayhelm):
    api.add_run("nightly", "series-1", pod_log=[OPENING, FIRST_ATTEMPT, "a"])
    head.is_down = True
    assert rayhelm("logs nightly") == (0, f"{OPENING}\n{FIRST_ATTEMPT}\na\n", "")
