import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from rayhelm.api.status import ClusterStatus
from rayhelm_hooks import smoke
from rayhelm_hooks.smoke import causes


def written(**fields):
    status = ClusterStatus.model_validate({"observedGeneration": 1, **fields})
    return status.model_dump(by_alias=True, exclude_none=True)


def ready(status, message):
    common = {"type": "Ready", "reason": "Any", "lastTransitionTime": "now"}
    return [common | {"status": status, "message": message}]


def test_a_cluster_that_no_operator_has_seen():
    [cause] = causes({"observedGeneration": -1})
    assert cause.startswith("No operator")


def test_a_healthy_cluster_has_no_cause():
    assert causes(written(conditions=ready("True", "Up."), podTypes=[{"name": "a"}])) == []


def test_every_cause_in_the_status_is_named():
    status = written(
        conditions=ready("False", "The head is starting."),
        waiting=[{"demand": "CPU", "count": 1, "reason": "Held", "message": "At its limit."}],
        podTypes=[{"name": "gpu", "unavailable": "No node."}],
        lastFailure={"time": "now", "podType": "gpu", "reason": "Any", "message": "Exit 7."},
    )
    assert causes(status) == [
        "Not ready: The head is starting.",
        "Waiting: At its limit.",
        "Pod type gpu is unavailable: No node.",
        "Last failure, of gpu: Exit 7.",
    ]


def serving(*holding, seen=2, **serve):
    conditions = [{"type": each, "status": "True"} for each in ("Ready", *holding)]
    serve = {"applications": [{"name": "greeter", "status": "RUNNING"}], **serve}
    return {"generation": 2, "observedGeneration": seen, "conditions": conditions, "serve": serve}


def test_a_service_passes_once_this_version_runs_and_a_proxy_answers(monkeypatch):
    unhealthy = serving(applications=[{"name": "greeter", "status": "UNHEALTHY"}])
    statuses = [serving("Stalled", seen=1), serving("Reconciling"), unhealthy, serving()]
    monkeypatch.setattr(smoke, "read_status", lambda *_: statuses.pop(0))
    monkeypatch.setattr(smoke.time, "sleep", lambda _: None)

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/-/healthz" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert smoke.ServeTest("api", url).run() == f"answers at {url}, and runs: greeter"
    assert statuses == []


def test_a_failed_rollout_fails_the_test_though_the_old_version_serves(monkeypatch, capsys):
    status = serving("Stalled", failedRollout={"message": "No module named greeter"})
    monkeypatch.setattr(smoke, "read_status", lambda *_: status)
    monkeypatch.setattr(smoke.os, "_exit", sys.exit)
    with pytest.raises(SystemExit):
        smoke.ServeTest("api", "unused").run()
    assert "The rollout has failed: No module named greeter" in capsys.readouterr().out


def test_a_sleeping_cluster_is_woken_by_connecting_however_long_its_head_takes(monkeypatch):
    waking = {"conditions": [{"type": "Ready", "status": "True", "reason": "Waking"}]}
    statuses = [written(phase="Sleeping", conditions=ready("True", "")), *[waking] * 20, {}]

    def init(*_, **__):
        if statuses:
            raise ConnectionError

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=init, shutdown=lambda: None))
    monkeypatch.setattr(smoke, "read_status", lambda *_: statuses.pop(0))
    monkeypatch.setattr(smoke, "_run_on_worker", lambda: "a")
    monkeypatch.setattr(smoke.time, "sleep", lambda _: None)
    assert smoke.TaskTest("demo", "unused", None).run() == "ran a task on the worker a"


def test_a_cluster_that_was_suspended_by_hand_is_left_out(monkeypatch):
    monkeypatch.setattr(smoke, "read_status", lambda *_: serving() | {"phase": "Suspended"})
    for test in (smoke.TaskTest("demo", "unused", None), smoke.ServeTest("api", "unused")):
        assert test.run() == "is suspended, so nothing was tested"
