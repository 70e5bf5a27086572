"""The Python API and its examples, against one real cluster."""

import contextlib
import sys
import threading

import nbclient
import nbformat
import pytest
import yaml

import rayhelm
from support.images import image
from support.pods import name_of
from support.release import ROOT, small_values
from support.shell import TIMEOUT, run, wait_until

EXAMPLES = ROOT / "examples"
NO_TASKS = {"rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}}}
# Ray is loaded first, and has read another cluster's token.
IMPORTED_FIRST = """
import os, sys
os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "another"}
import ray, rayhelm

assert ray._raylet.AuthenticationTokenLoader.instance().has_token()
cluster = rayhelm.cluster("demo", namespace=sys.argv[1])
for _ in range(2):
    with cluster.connect() as connection:
        assert os.environ["RAY_ADDRESS"] == connection.address
        ray.init()
        print(len(ray.nodes()) > 0, connection.token in repr(connection))
    assert not ray.is_initialized()
    assert (os.environ.get("RAY_ADDRESS"), os.environ["RAY_AUTH_TOKEN"]) == (None, "another")
"""
IN_A_POD = """
import rayhelm
print(rayhelm.cluster("demo").submit("echo $WORD", env={"WORD": "inside"}).wait(check=True).logs())
"""


@pytest.fixture(scope="module")
def namespace(module_namespace):
    module_namespace.install(
        {"podTypes": NO_TASKS | {"cpu": {"maxWorkers": 1}}}
    ).cluster.wait_ready()
    return module_namespace


@pytest.fixture
def cluster(namespace):
    return rayhelm.cluster(namespace=namespace.name)


@pytest.fixture(autouse=True)
def no_usage_reports(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")


def test_the_notebook_runs_its_sweep_and_reads_the_results(
    namespace, cluster, tmp_path, monkeypatch
):
    config = yaml.safe_load(run("kubectl", "config", "view", "--flatten").stdout)
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    notebook = nbformat.read(EXAMPLES / "sweep.ipynb", 4)

    nbclient.execute(notebook, cwd=tmp_path, timeout=TIMEOUT)

    outputs = [each for cell in notebook.cells for each in cell.get("outputs", [])]
    printed = "".join(each.get("text", "") for each in outputs)
    status, queue, cost = (each["data"]["text/html"] for each in outputs if "data" in each)
    assert "Of 20 results, the best has rate 1.0 and 30 steps." in printed
    assert "[0, 1, 4, 9, 16]" in printed
    assert (": Running" in status, queue.count("python train.py"), "(idle)" in cost) == (1, 20, 1)
    assert [(x.state, x.status().attempts) for x in cluster.runs()] == [("Succeeded", 1)] * 20


def test_a_log_streams_and_its_reader_can_leave_and_leaves_nothing_behind(cluster):
    before = set(threading.enumerate())
    started = cluster.submit("echo größe; echo second; exec sleep 600")

    with contextlib.closing(started.stream_logs()) as lines:
        assert "größe\n" in lines
    with pytest.raises(rayhelm.Timeout, match=f"{started.id} has not ended after 0.1 s"):
        started.wait(0.1)
    assert (started.state, "second\n" in started.logs()) == ("Running", True)
    with pytest.raises(rayhelm.Busy, match=f"the job {started.id}"):
        cluster.suspend()

    assert started.stop().exit_code == 130
    assert started.logs(tail=1).count("\n") == 1
    wait_until(lambda: set(threading.enumerate()) <= before, "the end of its threads", timeout=30)


def test_connect_works_again_and_again_with_a_ray_that_was_imported_before(namespace):
    assert run(sys.executable, "-c", IMPORTED_FIRST, namespace.name).stdout == "True False\n" * 2


def test_a_pod_with_the_workflows_rights_runs_its_step_once_and_can_use_python(namespace, cluster):
    workflow, *rights = yaml.safe_load_all((EXAMPLES / "argo-workflow.yaml").read_text())
    step = workflow["spec"]["templates"][0]["container"]
    command = [x.replace("{{workflow.name}}", "train-1") for x in step["command"] + step["args"]]
    container = {"name": "main", "image": image("operator"), "command": ["sleep", "infinity"]}
    spec = {"serviceAccountName": workflow["spec"]["serviceAccountName"], "containers": [container]}
    namespace.apply(
        *rights, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "step"}, "spec": spec}
    )
    namespace.kubectl("wait", "pod/step", "--for=condition=Ready", f"--timeout={TIMEOUT}s")

    first, second = (namespace.exec("step", *command) for _ in range(2))

    assert ("trained\n" in first.stdout, "has already run" in second.stderr) == (True, True)
    assert "from the run's record" not in first.stderr
    assert rayhelm.get_run("train-1", namespace=namespace.name).status().attempts == 1
    assert "inside\n" in namespace.exec("step", "python", "-c", IN_A_POD).stdout


@pytest.mark.long
def test_a_run_gets_a_cluster_of_its_own_from_a_dict(namespace):
    values = {key: small_values()[key] for key in ("image", "podDefaults")}
    command = ["python", "-c", "print('x' * 100_000); exit(3)"]
    started = rayhelm.run(command, values=values, namespace=namespace.name)

    with pytest.raises(rayhelm.RunFailed, match="exit code 3"):
        started.wait(TIMEOUT, check=True)

    assert "x" * 100_000 in started.logs()
    wait_until(lambda: list(map(name_of, namespace.list("rayclusters"))) == ["demo"], "its removal")


@pytest.mark.long
def test_a_job_of_the_values_starts_and_runs_again(namespace):
    values = {"jobs": {"greet": {"entrypoint": "echo hi $WHO", "schedule": "0 0 29 2 *"}}}
    namespace.install({"operator": {"enabled": False}}, values, name="other").cluster.wait_ready()
    cluster = rayhelm.cluster("other", namespace=namespace.name)

    assert "hi you" in cluster.start_job("greet", env={"WHO": "you"}).wait(TIMEOUT).logs()
    first = cluster.start_job("greet").wait(TIMEOUT)
    again = first.rerun().wait(TIMEOUT, check=True)
    assert (again.id != first.id, again.status().job) == (True, "greet")
