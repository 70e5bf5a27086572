"""One RayService under a steady load, through a change of each kind. No request may fail.

A tenant installs it under `restricted`. `ci/bench serve` has the longer cases.
"""

import json
import sys

import pytest

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from support.chart import remains
from support.faults import evict
from support.images import image
from support.namespace import Namespace
from support.pods import name_of
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import run, wait_until
from support.tenant import RESTRICTED, add_tenant

# The load takes most of two cores, and a starved proxy is no test of the operator.
pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def project(crd):
    with Namespace(labels=RESTRICTED) as namespace:
        namespace.apply(CODE)
        yield namespace


@pytest.fixture(scope="module")
def as_tenant(project):
    return f"--kube-as-user={add_tenant(project)}"


@pytest.fixture(scope="module")
def release(project, as_tenant):
    values = {
        "restricted": True,
        "idleTimeoutMinutes": 0.02,
        "podDefaults": {
            "podConfig": WITH_CODE,
            "env": PATIENT_SERVE | {"RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S": 12},
        },
        "podTypes": {
            "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
            "cpu": {"memory": "2Gi", "maxWorkers": 2, "rayResources": {"CPU": 2}},
        },
        "serve": {"config": config(), "drainSeconds": 10},
    }
    return project.install(values, flags=[as_tenant, "--skip-crds", "--wait"])


@pytest.fixture(scope="module")
def service(project, release):
    return RayService(project, release.name)


@pytest.fixture(scope="module")
def load(service):
    wait_until(lambda: service.in_service() == worker_names(service), "the worker alone to serve")
    return Load(service)


@pytest.fixture
def upgrade(release, as_tenant, load):
    def change(values, *flags, check=True):
        return release.upgrade(values, flags=[as_tenant, "--no-hooks", *flags], check=check)

    return change


def worker_names(service):
    return sorted(map(name_of, service.pods("worker")))


def answers(load):
    """Those that were given, in the order of their first appearance, once none has failed."""
    requests = load.take()
    assert [each for each in requests if each.error] == []
    assert {each.is_kept for each in requests} == {True, False}
    return list(dict.fromkeys(each.answer for each in requests))


def rayhelm(project, command, *arguments):
    return run(sys.executable, "-m", "rayhelm", command, "-n", project.name, *arguments).stdout


def test_helm_waits_until_the_application_answers(project, release, service, as_tenant):
    assert service.condition("Ready")["status"] == "True"
    [application] = service.status()["serve"]["applications"]
    assert (application["name"], application["status"]) == ("greeter", "RUNNING")
    assert [each["replicas"] for each in application["deployments"]] == [1]
    assert "Greeter" in rayhelm(project, "status", "demo")
    assert "OK: cluster demo answers" in release.helm("test", "demo", "--logs", as_tenant).stdout


def test_a_changed_config_replaces_the_one_replica_in_place(service, upgrade, load):
    cluster, [worker] = service.wait_settled(), worker_names(service)
    assert answers(load) == [f"hello {worker}"]
    log = rayhelm(service.namespace, "logs", "--serve", "demo", "--tail=5")
    assert (log.startswith("[greeter/Greeter "), "GET /" in log) == (True, True)

    upgrade({"serve": {"config": config("hi")}})

    assert service.wait_settled() == cluster
    assert answers(load) == [f"hello {worker}", f"hi {worker}"]


@pytest.mark.long
def test_a_bad_import_stalls_with_serves_error_and_the_old_version_serves(service, upgrade, load):
    bad = {"serve": {"config": config("never", "no_such_module:app")}}

    assert upgrade(bad, "--wait", check=False).returncode == 1
    service.wait_settled(stalled=True)
    assert "No module named 'no_such_module'" in service.condition("Stalled")["message"]
    upgrade({"serve": {"config": config("hi")}})
    service.wait_settled()
    assert answers(load) == [f"hi {worker}" for worker in worker_names(service)]


@pytest.mark.long
def test_an_evicted_worker_hands_its_replica_over(project, service, load):
    [old] = service.pods("worker")

    evict(project, old)

    wait_until(lambda: name_of(old) not in worker_names(service), "the worker to end")
    [new] = worker_names(service)
    assert answers(load) == [f"hi {name_of(old)}", f"hi {new}"]
    wait_until(lambda: service.in_service() == [new], "the head to leave the Service")


def test_a_new_image_is_held_and_promoted_though_the_operator_is_killed(
    project, service, upgrade, load
):
    def stable():
        head = project.get("services", "demo-ray-head")
        return head["metadata"]["uid"], project.secret("demo-ray-token", "token")

    def are_both_counted():
        clusters = service.status()["serve"]["clusters"]
        return all(each.get("requests", {}).get("count") for each in clusters)

    old, [worker], before = service.wait_settled(), worker_names(service), stable()

    upgrade({"image": image("ray-next"), "serve": {"canaryPercent": 50}})
    wait_until(lambda: len(service.pods("worker")) == 2, "the new cluster's worker")
    project.kubectl("delete", "pod", "-l", "app.kubernetes.io/component=operator", "--now")

    canary = service.wait_rollout(percent=50, isHeld=True)["cluster"]
    assert service.condition("Reconciling")["status"] == "False"
    wait_until(are_both_counted, "the requests of both versions")
    assert canary in rayhelm(project, "promote", "demo")
    assert service.wait_settled() == canary != old
    [new] = service.pods("worker")
    assert new["spec"]["containers"][0]["image"] == image("ray-next")
    assert answers(load) == [f"hi {worker}", f"hi {name_of(new)}"]
    assert stable() == before


def test_workers_serve_without_their_head_until_a_new_cluster_does(project, service, load):
    old, [worker], [head] = service.wait_settled(), worker_names(service), service.pods("head")

    project.kubectl("delete", "pod", name_of(head))

    wait_until(lambda: old not in service.clusters(), "the old cluster to go")
    service.wait_settled()
    assert answers(load) == [f"hi {worker}", f"hi {worker_names(service)[0]}"]


def test_a_job_runs_by_the_services_name(project, service, load):
    assert name_of(service.pods("head")[0]) in rayhelm(project, "run", "demo", "--", "hostname")
    [listed] = json.loads(rayhelm(project, "jobs", "-ojson"))["runs"]
    assert (listed["cluster"], listed["state"]) == ("demo", "Succeeded")


def test_uninstalling_leaves_nothing(project, release, as_tenant, load):
    release.uninstall(flags=[as_tenant])

    mine = {"pods/load", "configmaps/greeter"}
    wait_until(lambda: set(remains(project)) == mine, "an empty namespace")
    assert project.list("poddisruptionbudgets") == project.list("rayclusters") == []
