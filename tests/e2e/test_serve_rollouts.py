"""Four replicas on exactly four fake GPUs, under a steady load: canaries, and no surge.

The GPUs are a STAND-IN: a count on the node, which the scheduler and the kubelet enforce.
"""

import json
import sys
from collections import Counter

import pytest

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from support.images import image
from support.namespace import Namespace
from support.pods import name_of
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import kubectl, run, wait_until

pytestmark = [pytest.mark.alone, pytest.mark.long, pytest.mark.timeout(1500)]

GPUS = 4
# Healthy, as Serve sees it.
FAILING = """
from ray import serve

@serve.deployment
class Greeter:
    def __call__(self, request):
        raise RuntimeError("out of greetings")

app = Greeter.bind()
"""


def serve(greeting="hello", import_path="greeter:app", **keys):
    options = {"num_replicas": GPUS, "ray_actor_options": {"num_gpus": 1}}
    return {"serve": {"config": config(greeting, import_path, **options), **keys}}


@pytest.fixture(scope="module")
def gpus(crd):
    node = kubectl("get", "nodes", "-oname").stdout.split()[0]

    def set_count(count):
        counts = {"nvidia.com/gpu": count}
        patch = json.dumps({"status": {"capacity": counts, "allocatable": counts}})
        kubectl("patch", node, "--subresource=status", "--type=merge", "-p", patch)

    set_count(str(GPUS))
    yield
    set_count(None)


@pytest.fixture(scope="module")
def project(gpus):
    with Namespace() as namespace:
        namespace.apply(CODE | {"data": CODE["data"] | {"failing.py": FAILING}})
        yield namespace


@pytest.fixture(scope="module")
def release(project):
    values = {
        "podDefaults": {
            "podConfig": WITH_CODE,
            "env": PATIENT_SERVE | {"RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S": 12},
        },
        "podTypes": {
            "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
            "gpu": {"memory": "2Gi", "GPU": 1, "maxWorkers": GPUS, "rayResources": {"CPU": 1}},
        },
    }
    return project.install(values | serve(surgePercent=0, drainSeconds=10), flags=["--wait"])


@pytest.fixture(scope="module")
def service(project, release):
    return RayService(project, release.name)


@pytest.fixture(scope="module")
def load(service):
    wait_for_all_workers(service)
    return Load(service, seconds=3000)


def wait_for_all_workers(service):
    cluster = service.wait_settled()
    workers = sorted(map(name_of, service.pods("worker")))
    wait_until(lambda: service.in_service() == workers, "the workers alone to serve")
    assert len(workers) == GPUS
    return cluster


def rayhelm(project, command, *arguments, check=True):
    words = sys.executable, "-m", "rayhelm", command, "-n", project.name, *arguments
    return run(*words, check=check)


def greetings(requests):
    assert [each for each in requests if each.error] == []
    return Counter(each.answer.split()[0] for each in requests)


def test_the_image_changes_with_no_spare_gpu_and_no_request_lost(release, service, load):
    old = service.wait_settled()

    release.upgrade({"image": image("ray-next")}, flags=["--no-hooks"])

    for percent in (25, 50, 75):
        service.wait_rollout(percent=percent)
    assert wait_for_all_workers(service) != old
    images = {pod["spec"]["containers"][0]["image"] for pod in service.pods("worker")}
    assert images == {image("ray-next")}
    assert set(greetings(load.take())) == {"hello"}


def test_a_new_config_replaces_the_replicas_in_place(release, service, load):
    cluster = service.wait_settled()

    release.upgrade(serve("hi"), flags=["--no-hooks"])

    assert wait_for_all_workers(service) == cluster
    assert set(greetings(load.take())) == {"hello", "hi"}


def test_a_good_canary_takes_its_share_and_is_promoted(project, release, service, load):
    release.upgrade(serve("hey", canaryPercent=25), flags=["--no-hooks", "--wait"])

    canary = service.wait_rollout(percent=25, isHeld=True)["cluster"]
    wait_until(lambda: len(service.in_service()) == GPUS, "four proxies")
    assert "hi" in greetings(load.take())
    held = Counter()

    def has_enough():
        held.update(greetings(load.take()))
        return held.total() >= 1500

    wait_until(has_enough, "1,500 requests")
    assert f"Canary {canary}: held at 25%" in rayhelm(project, "status", "demo").stdout
    assert 0.15 <= held["hey"] / held.total() <= 0.35
    old, new = (each["requests"] for each in service.status()["serve"]["clusters"])
    assert 0.15 <= new["count"] / (old["count"] + new["count"]) <= 0.35
    assert (old["errors"], new["errors"], new["medianMs"] >= 100) == (0, 0, True)
    assert "not other" in rayhelm(project, "promote", "demo", "--canary=other", check=False).stderr

    assert canary in rayhelm(project, "promote", "demo").stdout

    service.wait_rollout(percent=50)
    service.wait_rollout(percent=75)
    assert wait_for_all_workers(service) == canary
    assert set(greetings(load.take())) == {"hi", "hey"}


def test_a_bad_canary_is_rolled_back_within_a_minute(project, release, service, load):
    old = service.wait_settled()

    release.upgrade(serve(import_path="failing:app"), flags=["--no-hooks"])

    wait_until(lambda: service.condition("Stalled").get("status") == "True", "a verdict", 600)
    assert service.wait_settled(stalled=True) == old
    assert service.condition("Stalled")["reason"] == "CanaryFailed"
    failed = [each.began for each in load.take() if each.error]
    assert max(failed) - min(failed) < 60
    assert "rolled back" in rayhelm(project, "promote", "demo", check=False).stderr
    wait_until(lambda: len(service.in_service()) == GPUS, "the old version's four proxies")
    assert set(greetings(load.take())) == {"hey"}
