"""`rayhelm status` and the refusals of `rayhelm connect`. The tests write the operator's status."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from rayhelm.api import kueue, labels
from rayhelm.cli.main import main
from rayhelm.clients.kube import JOBS, LEASES, PODS, RAYCLUSTERS
from rayhelm.clients.kube.lease import Lease
from support.objects import (
    account,
    admin,
    create,
    create_cluster,
    create_member,
    create_service,
    pod_spec,
    rule,
)

FAILURE = {
    "time": "2026-01-02T03:04:05Z",
    "podType": "gpu",
    "pod": "demo-gpu-abcde",
    "reason": "SetupFailed",
    "message": "exit code 7\n\x1b[31mno such package\x1b[0m",
}
BUSY = {
    "observedGeneration": 1,
    "phase": "Running",
    "autoscalerRetries": 1,
    "head": {"pod": "demo-head-abcde", "ready": True},
    "rayVersion": "2.61.0",
    "pythonVersion": "3.11.9",
    "cost": 12.5,
    "workers": {"ready": 2, "starting": 1, "minWorkers": 1, "maxWorkers": 5},
    "podTypes": [
        {"name": "cpu", "ready": 2, "starting": 1, "minWorkers": 1, "maxWorkers": 3, "cost": 4},
        {"name": "gpu", "maxWorkers": 2, "cost": 35.5, "unavailable": "its setup fails"},
    ],
    "waiting": [{"demand": "CPU=1", "count": 70, "reason": "Held", "message": "cpu is at its 3"}],
    "outdated": [{"pod": "demo-cpu-abcde", "waitingFor": "an actor"}],
    "lastFailure": FAILURE,
}
SCREEN = """\
Head: demo-head-abcde, ready, restarts: 1
Versions: Ray 2.61.0, Python 3.11.9

TYPE   READY  STARTING  DRAINING  OUTDATED  MIN  MAX  COST
cpu    2      1         0         0         1    3    4 each
gpu    0      0         0         0         0    2    35.5 each
(all)  2      1         0         0         1    5    12.5 now
gpu is unavailable: its setup fails

Waiting:
  70 x CPU=1  Held  cpu is at its 3

Outdated pods, and what they wait for:
  demo-cpu-abcde  an actor

Last failure: SetupFailed, demo-gpu-abcde, at 2026-01-02T03:04:05Z
  exit code 7
  no such package
"""


@pytest.fixture
def cluster(namespace):
    assert Lease(admin(), namespace.name, labels.OPERATOR_LEASE, "operator", {}).renew()
    return create_cluster(namespace, "demo", status=BUSY)


@pytest.fixture
def rayhelm(namespace, capsys):
    def run(command, *arguments):
        code = main([command, "-n", namespace.name, *arguments])
        return code, *capsys.readouterr()

    return run


def status_process(namespace, *arguments, **options):
    command = [sys.executable, "-m", "rayhelm", "status", "-n", namespace.name, *arguments]
    return subprocess.Popen(command, text=True, **options)


def test_one_screen_says_why_work_waits(namespace, cluster, rayhelm):
    expected = f"demo in namespace {namespace.name}: Running\n{SCREEN}"
    assert rayhelm("status", "demo") == rayhelm("status") == (0, expected, "")


def test_json_has_the_status_of_one_cluster_or_all(namespace, cluster, rayhelm):
    create_cluster(namespace, "second")
    one = json.loads(rayhelm("status", "demo", "-o", "json")[1])
    assert (one["name"], one["waiting"], one["lastFailure"]) == ("demo", BUSY["waiting"], FAILURE)
    first, second = json.loads(rayhelm("status", "-o", "json")[1])["clusters"]
    assert (first, second["name"], second["phase"]) == (one, "second", None)


def test_a_service_stands_for_its_clusters(namespace, cluster, rayhelm, tmp_path):
    status = BUSY | {"serve": {"service": "api-serve-svc", "httpPort": 8000, "proxies": 2}}
    create_member(namespace, "api", create_service(namespace, "api", status=status))

    def listed(*flags):
        return json.loads(rayhelm("status", "-o", "json", *flags)[1])["clusters"]

    api, demo = listed()
    assert (api["name"], api["serve"]["proxies"], "serve" in demo) == ("api", 2, False)
    assert "operator.rayServices" in api["notes"][0]
    assert "Service: api-serve-svc, HTTP on 8000, ready proxies: 2" in rayhelm("status", "api")[1]
    assert rayhelm("status", "api-0a1b2")[0] == 0
    assert "It has: api, demo." in rayhelm("status", "absent")[2]
    assert "This namespace has: api, demo." in rayhelm("run", "--", "true")[2]
    released = account(namespace, tmp_path, [rule("rayclusters", "get list", labels.GROUP)])
    assert [each["name"] for each in listed("--kubeconfig", released)] == ["api-0a1b2", "demo"]
    assert "It has: api-0a1b2, demo." in rayhelm("status", "api", "--kubeconfig", released)[2]


def test_a_status_that_may_be_old_says_so(namespace, cluster, rayhelm, tmp_path):
    admin().patch(RAYCLUSTERS, namespace.name, "demo", {"spec": {"maxWorkers": 9}})
    assert "has not yet acted on the latest change" in rayhelm("status")[1]
    long_ago = {"spec": {"renewTime": "2001-01-01T00:00:00.000000Z"}}
    admin().patch(LEASES, namespace.name, labels.OPERATOR_LEASE, long_ago)
    assert "No operator serves this namespace" in rayhelm("status")[1]
    viewer = account(namespace, tmp_path, [rule("rayclusters", "get", labels.GROUP)])
    code, screen, _ = rayhelm("status", "demo", "--kubeconfig", viewer)
    assert (code, "No operator" in screen, SCREEN in screen) == (0, False, True)


def test_a_hook_or_an_operator_that_a_queue_holds_is_named(namespace, rayhelm):
    tags = {"app.kubernetes.io/name": "rayhelm", labels.RELEASE: "demo", kueue.QUEUE: "default"}
    job = {"suspend": True, "template": {"spec": pod_spec(restartPolicy="Never")}}
    create(namespace, JOBS, "preflight", tags, spec=job)
    assert "The Job preflight waits for quota in the queue default." in rayhelm("status")[2]
    create_cluster(namespace, "demo")
    create(namespace, PODS, "operator", tags, spec=pod_spec(schedulingGates=[{"name": kueue.GATE}]))
    create(namespace, PODS, "admitted", tags, spec=pod_spec())
    screen = rayhelm("status")[1]
    assert "The Pod operator waits for quota in the queue default." in screen
    assert "admitted" not in screen


def test_watch_shows_each_change_and_ends_on_ctrl_c(namespace, cluster):
    # A shell starts a background run with Ctrl-C ignored, and that is inherited.
    options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with status_process(namespace, "demo", "-w", "-ojson", stdout=subprocess.PIPE, **options) as it:
        try:
            assert json.loads(it.stdout.readline())["phase"] == "Running"
            admin().set_status(cluster, BUSY | {"phase": "Error"})
            assert json.loads(it.stdout.readline())["phase"] == "Error"
            it.send_signal(signal.SIGINT)
            assert it.wait(60) == 0
        finally:
            it.kill()


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_says_no(namespace, cluster, no_color, coloured):
    reader, terminal = pty.openpty()
    with status_process(namespace, stdout=terminal, env=os.environ | {"NO_COLOR": no_color}):
        os.close(terminal)
        screen = b""
        with suppress(OSError):  # how a terminal reports its end
            while piece := os.read(reader, 4096):
                screen += piece
    os.close(reader)
    assert (b"Running" in screen, b"\x1b[" in screen) == (True, coloured)


@pytest.mark.parametrize("command", ["status", "connect"])
def test_no_such_name_or_no_right_is_one_line(namespace, cluster, rayhelm, tmp_path, command):
    line = f"rayhelm: Namespace {namespace.name} has no Ray cluster dmeo. It has: demo.\n"
    assert rayhelm(command, "dmeo") == (1, "", line)
    code, _, said = rayhelm(command, "demo", "--kubeconfig", account(namespace, tmp_path))
    assert (code, said.count("\n")) == (1, 1)
    assert "may not get rayclusters.cluster.ray.io" in said


def test_an_empty_namespace_is_one_line(namespace, rayhelm):
    line = f"rayhelm: Namespace {namespace.name} has no Ray cluster. Name another with -n.\n"
    assert rayhelm("status") == (1, "", line)


def test_connect_says_why_there_is_no_head(namespace, cluster, rayhelm, tmp_path):
    viewer = account(namespace, tmp_path, [rule("rayclusters", "get", labels.GROUP)])
    assert "may not get pods/portforward" in rayhelm("connect", "demo", "--kubeconfig", viewer)[2]
    stalled = {"type": "Stalled", "status": "True", "reason": "Invalid", "message": "No image."}
    conditions = [stalled | {"lastTransitionTime": FAILURE["time"]}]
    admin().set_status(cluster, {"phase": "Error", "conditions": conditions})
    line = "rayhelm: The head of demo is not ready: No image.\n"
    assert rayhelm("connect", "demo", "--timeout=0") == (1, "", line)
    admin().set_status(cluster, {"phase": "Suspended"})
    assert "is suspended" in rayhelm("connect", "demo")[2]
