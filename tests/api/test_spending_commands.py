"""`rayhelm cost`, `suspend` and `resume`. No operator runs, so the tests write the status."""

import io
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from rayhelm.cli.commands import connect
from rayhelm.cli.main import main
from rayhelm.clients.kube import PODS, RAYCLUSTERS, RAYRUNS
from support.argocd import Application
from support.objects import admin, create, create_cluster, create_member, create_service, pod_spec

NO_PODS = {"clusterOnly": True, "hooks": {"preflight": False, "cleanup": False}}
SERVING = {"serve": {"proxies": 1, "applications": [{"name": "greeter", "status": "RUNNING"}]}}


@pytest.fixture
def rayhelm(namespace, capsys):
    return lambda *words: (main([*words, "-n", namespace.name]), *capsys.readouterr())


def billed(price):
    rate = {"podType": "cpu", "pods": 2, "idle": 1, "price": price}
    return {"observedGeneration": 1, "bill": {"since": time.time() - 3600, "rates": [rate]}}


def record(namespace, name, cluster, status, tags=None):
    run = create(namespace, RAYRUNS, name, tags, spec={"cluster": cluster, "entrypoint": "true"})
    admin().set_status(run, status, kind=RAYRUNS)


def test_the_bill_of_some_days_is_shared_out_by_run_user_or_job(namespace, rayhelm):
    old, new = (str(datetime.now(UTC).date() - timedelta(days)) for days in (3, 2))
    days = [{"date": x, "podTypes": {"head": [24, 2, 1], "cpu": [5, 10, 3]}} for x in (old, new)]
    create_cluster(namespace, "demo", status={"bill": {"since": time.time(), "days": days}})
    record(namespace, "a", "demo", {"by": "ann", "costByDay": {old: 4, new: 1}})
    record(
        namespace, "b", "demo", {"by": "ann", "costByDay": {new: 2}}, {"cluster.ray.io/job": "j"}
    )
    record(namespace, "c", "elsewhere", {"costByDay": {new: 2}})

    def rows(*flags):
        shown = json.loads(rayhelm("cost", "demo", "-ojson", *flags)[1])
        return shown["cost"], [tuple(each.values()) for each in shown.get("rows", [])]

    assert rows("--by=user") == (24, [("ann", 7), ("(other)", 9), ("(idle)", 8)])
    assert rows("--by=run", f"--since={new}")[1] == [
        ("b", 2),
        ("a", 1),
        ("(other)", 5),
        ("(idle)", 4),
    ]
    assert rows("--by=job", f"--until={old}")[1] == [("(no job)", 4), ("(other)", 4), ("(idle)", 4)]
    assert rows(f"--since={old}", f"--until={old}") == (12, [])
    _, shown, notes = rayhelm("cost", "--by=run", "--since=90d")
    assert [line.split()[1] for line in shown.splitlines()[-4:]] == ["5.00", "2.00", "9.00", "8.00"]
    assert "A bill keeps 31 days" in notes


def test_the_total_counts_a_service_once_and_names_a_cluster_without_a_bill(namespace, rayhelm):
    create_cluster(namespace, "demo", status=billed(1))
    create_cluster(namespace, "old", status={"observedGeneration": 1})
    member = create_member(namespace, "api", create_service(namespace, "api", status=billed(10)))
    admin().set_status(member, billed(10))

    code, shown, notes = rayhelm("cost", "-o", "json")
    total = json.loads(shown)
    assert (code, [each["name"] for each in total["clusters"]]) == (0, ["api", "demo"])
    assert (total["cost"], total["idleShare"]) == pytest.approx((22, 0.5), rel=0.02)
    assert "charts/rayhelm/crds/" in notes
    assert rayhelm("cost", "old") == (1, "", f"rayhelm: {notes}")
    assert "Now 22 an hour." in rayhelm("cost")[1].splitlines()[-1]


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_no_upgrade_conflicts_and_only_values_that_name_the_key_undo_it(namespace, rayhelm, helm):
    def suspended_after(command, **values):
        code, _, notes = rayhelm(command, "demo")
        assert code == 0
        assert is_suspended() == (command == "suspend")
        release.upgrade(values)
        return is_suspended(), "may undo this" in notes

    def is_suspended():
        return namespace.get("rayclusters", "demo")["spec"].get("suspend", False)

    release = namespace.install(NO_PODS, helm=helm, flags=["--skip-crds"])
    # Helm 3 sends only what has changed in the values.
    insists = helm == "helm"

    assert suspended_after("suspend", maxWorkers=1) == (True, False)
    assert suspended_after("suspend", suspend=False) == (False, False)
    assert suspended_after("suspend", maxWorkers=2) == (not insists, True)
    assert suspended_after("resume", suspend=True) == (True, False)
    assert suspended_after("resume", maxWorkers=3) == (insists, True)


def test_a_sync_of_values_without_the_key_sees_no_drift(namespace, rayhelm):
    application = Application(namespace, "demo", NO_PODS)
    application.apply()
    rayhelm("suspend", "demo")

    assert application.drift() == ""
    application.apply()
    assert namespace.get("rayclusters", "demo")["spec"]["suspend"]


def test_suspend_asks_before_it_ends_work(namespace, rayhelm, monkeypatch):
    def answered(text):
        monkeypatch.setattr("sys.stdin", terminal := io.StringIO(text))
        terminal.isatty = lambda: True
        return rayhelm("suspend", "api")[:2]

    create_member(namespace, "api", create_service(namespace, "api", status=SERVING))

    code, _, refusal = rayhelm("suspend", "api")
    assert (code, "the application greeter" in refusal, "--yes" in refusal) == (1, True, True)
    assert "part of the RayService api" in rayhelm("suspend", "api-0a1b2")[2]
    assert answered("\n") == (1, "")
    assert rayhelm("resume", "api") == (0, "api is not suspended.\n", "")
    assert answered("y\n") == (0, "Suspended api.\n")
    assert rayhelm("resume", "api") == (0, "Resumed api.\n", "")
    assert rayhelm("suspend", "api", "--yes") == (0, "Suspended api.\n", "")
    assert namespace.get("rayservices", "api")["spec"]["suspend"]


def test_a_head_that_cannot_be_asked_may_have_work(namespace, rayhelm):
    create_cluster(namespace, "demo", status={"phase": "Error", "head": {"pod": "demo-head"}})
    tags = {"ray-cluster-name": "demo", "ray-node-type": "head"}
    head = create(namespace, PODS, "demo-head", tags, spec=pod_spec())
    admin().set_status(head, {"phase": "Running"}, kind=PODS)
    assert "cannot be asked" in rayhelm("suspend", "demo")[2]
    assert admin().get(RAYCLUSTERS, namespace.name, "demo")["spec"] == {}


def test_no_command_here_wakes_a_cluster(namespace, rayhelm, monkeypatch):
    monkeypatch.setattr(connect.Head, "_wake", lambda *_: pytest.fail("It knocked."))
    asleep = {"phase": "Sleeping", "sleep": {"waker": "w"}}
    create_cluster(namespace, "a", status=asleep)
    create_cluster(namespace, "b", status=asleep | {"head": {"pod": "gone", "ready": True}})

    for name in "ab":
        attempt = {"id": name, "cluster": name, "head": "gone", "sent": "2026-01-02T03:04:05Z"}
        attempt |= dict.fromkeys(("started", "ended"), attempt["sent"])
        ended = {"state": "Succeeded", "exitCode": 0, "attempts": [attempt], "log": "kept\n"}
        record(namespace, name, name, ended)
        assert rayhelm("logs", name)[:2] == (0, "kept\n")
        assert rayhelm("stop", name)[:2] == (0, f"{name} had already ended.\n")
    assert rayhelm("jobs")[1].count("Succeeded") == 2
    assert [rayhelm("suspend", name)[0] for name in "ab"] == [0, 0]
