"""What `rayhelm diff` says is what a real `helm upgrade` then does to real pods."""

import json

import pytest

from rayhelm.api import labels
from support.faults import upgrade, wait_joined, wait_new_head, waits_for
from support.jobs import SMALL_PODS, Job, rayhelm
from support.objects import account, rule
from support.pods import is_leaving, name_of
from support.release import merged
from support.serving import PATIENT_SERVE, RayService
from support.shell import run, wait_until

TYPES = {"cpu": {"minWorkers": 1, "maxWorkers": 1}}
HOLDS_A_WORKER = {
    "entrypoint": "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.1; done",
    "entrypointResources": {"CPU": 1},
    "timeoutMinutes": 30,
}
APPLICATION = (
    "from ray import serve\napp = serve.deployment(name='Greeter')(lambda _: 'hi').bind()\n"
)

pytestmark = pytest.mark.long


@pytest.fixture
def release(namespace):
    return namespace.release()


@pytest.fixture
def diff(release, tmp_path):
    def shown(change, *flags):
        (file := tmp_path / "values.yaml").write_text(json.dumps(merged(release.values, change)))
        return run(*rayhelm(release.namespace, "diff", file, *flags)).stdout

    return shown


@pytest.fixture
def foretold(diff):
    def read(change, *flags):
        """All that it says, its one cluster, and the fate of each pod."""
        said = json.loads(diff(change, "-ojson", *flags))
        [own] = said["clusters"]
        fates = {pod: (x["effect"], x["when"]) for x in own["pods"] for pod in x["pods"]}
        return said, own, fates

    return read


def test_a_patch_a_one_off_a_busy_worker_and_a_new_head(
    namespace, release, diff, foretold, tmp_path
):
    release.install(SMALL_PODS, {"podTypes": TYPES}, flags=["--no-hooks"])
    cluster = release.cluster.wait_ready()
    [worker], head = wait_joined(cluster, 1), cluster.head()

    def live():
        return {name_of(pod): pod for pod in cluster.pods() if not is_leaving(pod)}

    change = {"podDefaults": {"labels": {"team": "ml"}}, "jobs": {"hold": HOLDS_A_WORKER}}
    said, _, fates = foretold(change)
    assert fates == dict.fromkeys(map(name_of, (head, worker)), ("Patch", "AtOnce"))
    assert (said["jobs"][0]["outcome"], said["notChecked"]) == ("Runs", [])
    upgrade(release, change)
    job = Job(namespace, "hold")
    assert job.name == said["jobs"][0]["job"]
    wait_until(
        lambda: all(pod["metadata"]["labels"].get("team") for pod in live().values()), "the label"
    )
    began = ("test", "-e", "/tmp/began")
    wait_until(lambda: not namespace.exec(name_of(worker), *began, check=False).returncode, "a run")
    assert live().keys() == fates.keys()

    change = {"podTypes": {"cpu": {"env": {"PASSWORD": "hunter2"}}}}
    wait_until(lambda: foretold(change)[1]["busy"].get("cpu"), "a busy worker", interval=2)
    said, own, fates = foretold(change)
    assert fates == {name_of(worker): ("Replace", "WhenIdle")}
    assert own["work"] == [{"what": f"the run {job.name}", "run": job.name, "timeoutMinutes": 30}]
    assert (said["jobs"][0]["outcome"], said["notChecked"]) == ("GoesOn", [])
    assert "hunter2" not in diff(change)
    reading = [rule("pods", "get list"), rule("rayclusters rayruns", "get list", labels.GROUP)]
    said, of_reader, _ = foretold(change, "--kubeconfig", account(namespace, tmp_path, reading))
    assert (of_reader["pods"], of_reader["work"]) == (own["pods"], own["work"])
    assert any("pods/portforward" in each for each in said["notChecked"])
    upgrade(release, change)
    assert "its work to end" in waits_for(cluster, worker)
    namespace.exec(name_of(worker), "touch", "/tmp/go", check=False)
    [worker] = wait_joined(cluster, 1, without=[worker])
    assert (job.result()[0], name_of(cluster.head())) == ("Complete", name_of(head))

    change = {"podTypes": {"rayHeadType": {"memory": "2100Mi", "rayResources": {"CPU": 0}}}}
    said, _, fates = foretold(change)
    assert fates == dict.fromkeys(map(name_of, (head, worker)), ("Replace", "WhenClusterIdle"))
    assert (said["jobs"][0]["outcome"], said["jobs"][0]["state"]) == ("HasRun", "Succeeded")
    upgrade(release, change)
    wait_new_head(cluster, head)
    assert live().keys().isdisjoint(fates)
    assert len(job.record()["status"]["attempts"]) == 1


def test_a_service_keeps_its_cluster_for_a_config_and_not_for_a_file(namespace, release, foretold):
    def serving(**options):
        deployments = [{"name": "Greeter", **options}]
        application = {"name": "a", "import_path": "greeter:app", "deployments": deployments}
        return {"config": {"applications": [application]}}

    def rollout_after(change):
        release.upgrade(change, flags=["--no-hooks"])
        return wait_until(
            lambda: service.status()["serve"].get("rollout"), "a rollout", interval=0.1
        )

    values = {"serve": serving() | {"files": {"greeter.py": APPLICATION}}}
    values |= {"podDefaults": {"env": PATIENT_SERVE}, "podTypes": {"cpu": {"maxWorkers": 2}}}
    release.install(values, flags=["--no-hooks"])
    service = RayService(namespace, "demo")
    service.wait_settled()

    change = {"serve": serving(max_ongoing_requests=9)}
    _, own, fates = foretold(change)
    assert (own["rollout"]["strategy"], fates) == ("InPlace", {})
    assert rollout_after(change)["cluster"] == own["rollout"]["cluster"]
    service.wait_settled()

    change = {"serve": {"files": {"notes.txt": "new"}}}
    said, own, fates = foretold(change)
    assert set(fates.values()) == {("Replace", "AfterRollout")}
    assert (own["work"], said["notChecked"]) == ([], [])
    assert rollout_after(change)["strategy"] == own["rollout"]["strategy"] == "NewCluster"
