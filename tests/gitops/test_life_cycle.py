"""From the files in deploy/: install, drift, delete, and an upgrade from the last release."""

import json

from rayhelm_ci import released
from support.chart import DEPLOY, remains
from support.faults import COUNT, wait_joined
from support.gitops.app import FAILED, HEALTHY, NAME
from support.jobs import Job, Recorder, rayhelm, runs
from support.pods import name_of, running_pods
from support.release import CHART
from support.shell import kubectl, run, wait_until
from support.tenant import RESTRICTED, add_tenant

TASK = "import ray; print(ray.get(ray.remote(lambda: 6 * 7).remote()))"


def crds():
    return [x for x in kubectl("get", "crds", "-oname").stdout.split() if "cluster.ray.io" in x]


def remove_crds():
    kubectl("delete", "--ignore-not-found", "--filename", DEPLOY / "admin.yaml")
    assert crds() == []


def test_it_installs_from_nothing_never_drifts_and_leaves_nothing(app, namespace):
    remove_crds()
    kubectl("delete", "namespace", namespace.name)
    app.install({"idleTimeoutMinutes": 0.02, "sleepAfterMinutes": 0.25}).wait(HEALTHY)
    cluster = namespace.cluster(NAME)
    assert (len(crds()), cluster.condition("Ready")["status"]) == (3, "True")

    assert "42" in run(*rayhelm(namespace, "run", NAME, "--", "python", "-c", TASK)).stdout
    assert namespace.history.created(role="worker")
    assert app.drift() == ""
    wait_until(lambda: cluster.status()["phase"] == "Sleeping", "sleep")
    assert app.drift() == ""
    app.wait(HEALTHY)
    assert namespace.get("rayclusters", NAME)["metadata"]["generation"] == 1

    edit = json.dumps({"spec": {"sleepAfterMinutes": 9}})
    namespace.kubectl("patch", "rayclusters.cluster.ray.io", NAME, "--type=merge", "-p", edit)
    assert "RayCluster" in app.drift(), "The tool must be able to see drift."

    app.delete()
    wait_until(lambda: not remains(namespace), "an empty namespace")
    assert len(crds()) == 3


def test_without_admin_rights_a_delete_that_does_not_cascade_harms_nothing(app, namespace):
    namespace.kubectl("label", "namespace", namespace.name, *map("=".join, RESTRICTED.items()))
    add_tenant(namespace)
    namespace.kubectl("create", "serviceaccount", "deployer")
    account = f"--serviceaccount={namespace.name}:deployer"
    namespace.kubectl("create", "rolebinding", "deployer", "--clusterrole=admin", account)
    app.install({"jobs": {"once": {"entrypoint": "id"}}}, example="-no-admin").wait(HEALTHY)
    cluster = namespace.cluster(NAME)
    assert cluster.run(COUNT, in_head=True) == 1
    assert Job(namespace, "once").result() == ("Complete", 0, "Succeeded", 1)
    pods, objects = running_pods(namespace), set(remains(namespace))

    app.delete(cascade=False)

    assert objects <= set(remains(namespace))
    assert pods.items() <= running_pods(namespace).items()
    assert cluster.run(COUNT, in_head=True) == 2


def test_the_last_release_upgrades_with_its_crds_and_rolls_back(
    app, namespace, repository, tmp_path
):
    remove_crds()
    old = released.unpack("0.2.0", tmp_path)
    repository.publish(old / "charts/rayhelm")
    recorder = Recorder(namespace)
    values = {"podTypes": {"worker": {"minWorkers": 1}}, "jobs": {"done": recorder.job("done")}}
    recorder.end("done")
    app.install(values, deploy=old / "deploy").wait(HEALTHY)
    cluster = namespace.cluster(NAME)
    wait_joined(cluster, 1)
    assert (len(crds()), cluster.run(COUNT, in_head=True)) == (2, 1)
    pods = [name_of(pod) for pod in namespace.history.created()]
    app.change({"jobs": {"going": recorder.job("going")}})
    recorder.wait("going", 1)
    # Flux acts on no commit while it waits for a Job of that chart.
    if app.tool.name == "flux":
        recorder.end("going")
        app.wait(HEALTHY)

    repository.publish(CHART)
    app.fetch()
    wait_until(lambda: len(crds()) == 3, "the new CRD")
    going = Job(namespace, "going")
    wait_until(lambda: going.record().get("status", {}).get("tries") == 1, "the adopted run")
    if app.tool.name == "argocd":
        wait_until(lambda: app.verdict().message.startswith("Synced"), "the sync")
        assert recorder.events("going") == ["began"]
        recorder.end("going")
    app.wait(HEALTHY)
    assert going.result() == Job(namespace, "done").result() == ("Complete", 0, "Succeeded", 1)
    assert (app.drift(), cluster.run(COUNT, in_head=True)) == ("", 2)

    # Kubernetes lets nobody change a Job back into one of that chart.
    app.change({"jobs": {"done": None, "going": None}})
    app.wait(HEALTHY)
    repository.publish(old / "charts/rayhelm")
    app.fetch()
    app.wait(HEALTHY)
    assert (len(crds()), cluster.run(COUNT, in_head=True)) == (3, 3)
    assert len(namespace.names("rayruns")) == 2
    assert recorder.events("going") == recorder.events("done") == runs(1)
    assert [name_of(pod) for pod in namespace.history.created()] == pods


def test_a_bad_value_is_refused_with_its_cause_and_harms_nothing(app, namespace):
    app.install(defaults=True).wait(HEALTHY)
    pods = running_pods(namespace)

    app.change({"podTypes": {"worker": {"minWorkers": 4}}})

    app.wait(FAILED)
    cause = "podTypes.worker.minWorkers"
    wait_until(lambda: cause in app.shown(), "the cause")
    assert "maxWorkers" in app.shown().partition(cause)[2]
    assert namespace.get("rayclusters", NAME)["metadata"]["generation"] == 1
    assert pods.items() <= running_pods(namespace).items()

    app.change({"podTypes": {"worker": {"minWorkers": 1}}})
    app.wait(HEALTHY)
    wait_joined(namespace.cluster(NAME), 1)
