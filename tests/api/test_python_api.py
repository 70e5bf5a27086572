"""The Python API against the API server. The tests play the operator."""

import asyncio
import base64
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import rayhelm
from rayhelm.cli.main import main
from rayhelm.clients.kube import RAYRUNS
from support.namespace import Namespace
from support.objects import account, admin, create_cluster, create_run, create_service, rule
from support.shell import wait_until

pytestmark = pytest.mark.timeout(90)

FAILED = {
    "state": "Failed",
    "exitCode": 3,
    "message": "It failed with exit code 3.",
    "ended": "2026-01-02T03:04:05Z",
    "log": "first\nlast\n",
}
BILL = {"since": 0, "rates": [{"podType": "cpu", "pods": 1, "idle": 0, "price": 2}]}


@pytest.fixture
def cluster(namespace):
    create_cluster(namespace, "demo", status={"phase": "Running", "bill": BILL})
    return rayhelm.cluster(namespace=namespace.name)


def answer(namespace, run, status):
    admin().set_status(namespace.get("rayruns", run.id), status, kind=RAYRUNS)


def test_options_reach_the_record_and_what_may_be_secret_only_its_secret(namespace, cluster):
    run = cluster.submit(
        ["python", "a b.py", 0.1],
        env={"KEY": "hunter2", "N": 3},
        runtime_env={"pip": ["emoji"], "env_vars": {"KEY": "loses"}},
        pip="rich",
        resources={"CPU": 0.5},
        deadline=timedelta(hours=2),
        retries=1,
    )

    assert namespace.get("rayruns", run.id)["spec"] == {
        "cluster": "demo",
        "entrypoint": "python 'a b.py' 0.1",
        "entrypointResources": {"CPU": "0.5"},
        "timeoutMinutes": 120,
        "retries": 1,
    }
    [secret] = namespace.list("secrets")
    assert {key: json.loads(base64.b64decode(x)) for key, x in secret["data"].items()} == {
        "variables.json": {"KEY": "hunter2", "N": "3"},
        "runtime-env.json": {"pip": ["emoji", "rich"]},
    }
    with pytest.raises(rayhelm.InvalidInput, match="no record keeps those"):
        run.rerun()


def test_threads_and_a_running_event_loop_share_one_handle(namespace, cluster):
    async def in_a_notebook():
        with ThreadPoolExecutor(8) as threads:
            runs = list(threads.map(cluster.submit, [f"echo {n}" for n in range(8)]))
            ends = [threads.submit(each.wait, 60) for each in runs]
            for each in runs:
                answer(namespace, each, FAILED)
            return [each.result().exit_code for each in ends], runs[0].logs(tail=1)

    assert asyncio.run(in_a_notebook()) == ([3] * 8, "last\n")
    assert len({each.id for each in cluster.runs(state="failed", since="1h")}) == 8
    assert cluster.runs(state=["Running", "Pending"]) == []


def test_a_run_follows_its_record_and_never_a_namesake(namespace, cluster):
    run = cluster.submit("true", name="once")
    answer(namespace, run, {"state": "Running"})
    wait_until(lambda: run.state == "Running", "its state")
    assert cluster.submit("true", name="once").state == "Running"

    namespace.kubectl("delete", "rayrun", "once")
    create_run(namespace, "once")

    with pytest.raises(rayhelm.NotFound, match="was deleted"):
        run.wait(60)
    with pytest.raises(rayhelm.NotFound, match="was deleted"):
        run.stop()
    assert "annotations" not in namespace.get("rayruns", "once")["metadata"]


def test_a_failed_run_raises_if_asked_and_can_run_again(namespace, cluster):
    run = cluster.submit("exit 3", retries=2)
    answer(namespace, run, FAILED)

    with pytest.raises(rayhelm.RunFailed, match=f"{run.id} failed with exit code 3"):
        run.wait(check=True)
    assert list(run.stream_logs()) == ["first\n", "last\n"]
    again = run.rerun()
    assert (again.id != run.id, again.state) == (True, "Pending")
    assert namespace.get("rayruns", again.id)["spec"] == namespace.get("rayruns", run.id)["spec"]


def test_each_kind_of_fault_has_its_type_and_the_commands_message(
    namespace, cluster, tmp_path, capfd
):
    where = {"namespace": namespace.name}
    with pytest.raises(rayhelm.NotFound) as absent:
        rayhelm.cluster("dmeo", **where)
    main(["status", "dmeo", "-n", namespace.name])
    assert capfd.readouterr().err == f"rayhelm: {absent.value}\n"

    reader = account(namespace, tmp_path, [rule("rayclusters", "get list", "cluster.ray.io")])
    with pytest.raises(rayhelm.Forbidden, match="This grants it"):
        rayhelm.cluster(kubeconfig=reader).submit("true")
    with pytest.raises(rayhelm.Forbidden, match="cluster-wide"):
        rayhelm.clusters(kubeconfig=reader, all_namespaces=True)
    with pytest.raises(rayhelm.InvalidInput, match="values: error: maxWorkers"):
        rayhelm.run("true", values={"maxWorkers": -1}, **where)

    assert (cluster.suspend(force=True), cluster.suspend()) == (True, False)
    with pytest.raises(rayhelm.Unavailable, match="is suspended"):
        cluster.submit("true")
    assert (cluster.resume(), cluster.resume(), namespace.list("rayruns")) == (True, False, [])


def test_tables_in_jupyter_keep_text_as_text(namespace, cluster):
    run = cluster.submit("echo '<script>$x$'")
    answer(namespace, run, FAILED | {"message": "<b>"})

    for shown in (cluster.runs(), run.wait(), run.status()):
        html = shown._repr_html_()
        assert "&lt;script&gt;$x$" in html
        assert not any(tag in html for tag in ("<script>", "<b>"))
    assert ">2</td>" in rayhelm.clusters(namespace=namespace.name)._repr_html_()
    assert "Now 2 an hour" in cluster.cost()._repr_html_()
    assert "No operator serves" in cluster._repr_html_()


def test_all_namespaces_keep_namesakes_apart(namespace, cluster, capfd):
    def listed(key, *words):
        assert main([*words, "-A", "-ojson"]) == 0
        found = json.loads(capfd.readouterr().out)[key]
        return {x["namespace"]: x for x in found if x["namespace"] in (namespace.name, other.name)}

    queued = {"state": "Pending", "place": 7}
    today = cluster.cost().days[-1].date
    with Namespace() as other:
        create_service(other, "demo", status={"phase": "Error", "bill": BILL})
        create_run(namespace, "mine", status=queued | {"costByDay": {today: 0.000001}})
        create_run(other, "theirs", status=queued)
        statuses, runs = listed("clusters", "status"), listed("runs", "jobs")
        costs = listed("clusters", "cost", "--by=run")
        assert main(["jobs", "-A"]) == 0

    both = (namespace.name, other.name)
    assert [(statuses[x]["phase"], "serve" in statuses[x]) for x in both] == [
        ("Running", False),
        ("Error", True),
    ]
    assert [(runs[x]["id"], runs[x]["place"]) for x in both] == [("mine", 1), ("theirs", 1)]
    assert [costs[x]["rows"][0]["name"] for x in both] == ["mine", "(other)"]
    assert [other.name, "theirs"] in [x.split()[:2] for x in capfd.readouterr().out.splitlines()]
