"""A head that fails in any way is replaced and explained; one that is only slow is not."""

import json

import pytest

from support.faults import QUICK_HEAD, evict, patch_spec, send_signal, wait_joined, wait_new_head
from support.pods import is_leaving, name_of
from support.shell import wait_until

# Requests stay small. The limit is there to be lowered.
HEAD = {"resources": {"limits": {"cpu": "2"}}, "rayResources": {"CPU": 0}}
BURN = """
import multiprocessing
def burn():
    end = time.monotonic() + 240
    while time.monotonic() < end and not os.path.exists("/tmp/stop"):
        pass
burners = [multiprocessing.get_context("fork").Process(target=burn, daemon=True) for _ in range(8)]
for burner in burners:
    burner.start()
print("burning")
input()
open("/tmp/stop", "x").close()
"""


@pytest.fixture(scope="module")
def release(module_namespace):
    clusters = {"failing": {}, "slow": {"podTypes": {"rayHeadType": HEAD}}}
    return module_namespace.install(QUICK_HEAD, {"clusters": clusters}, flags=["--no-hooks"])


def replaced(cluster, head, restarts):
    wait_new_head(cluster, head)
    wait_until(lambda: cluster.status()["autoscalerRetries"] == restarts + 1, "the count")
    failure = cluster.status()["head"]["lastFailure"]
    assert failure["pod"] == name_of(head)
    return failure


@pytest.mark.long
def test_a_frozen_head_is_replaced_while_a_slow_one_stays_and_scales(release):
    namespace = release.namespace
    frozen, slow = namespace.cluster("failing"), namespace.cluster("slow")
    patch_spec(frozen, podTypes=[{"name": "worker", "minWorkers": 1}])
    (worker,) = wait_joined(frozen, 1)
    frozen_head, slow_head = frozen.wait_ready().head(), slow.wait_ready().head()

    with slow.start(BURN, in_head=True, connect=False) as load:
        load.wait_for("burning")
        throttled = {"name": "ray-node", "resources": {"limits": {"cpu": "300m"}}}
        resize = json.dumps({"spec": {"containers": [throttled]}})
        namespace.kubectl("patch", "pod", name_of(slow_head), "--subresource=resize", "-p", resize)
        send_signal(namespace, frozen_head, "SIGSTOP", "gcs_server")
        wait_until(lambda: frozen.condition("Ready")["reason"] == "GcsUnreachable", "its status")

        # Were the GCS answering, this would remove the worker.
        patch_spec(frozen, idleTimeoutMinutes=0, podTypes=[{"name": "worker", "maxWorkers": 0}])
        nowhere = {"name": "pending", "minWorkers": 1, "nodeSelector": {"no": "node"}}
        types = namespace.get("rayclusters", "slow")["spec"]["podTypes"]
        patch_spec(slow, podTypes=[*types, nowhere])
        wait_until(slow.workers, "a launch beside the hanging GCS")
        assert not is_leaving(namespace.get("pods", name_of(worker)))
        assert name_of(frozen.head()) == name_of(frozen_head)

        failure = replaced(frozen, frozen_head, restarts=0)
        load.resume()
        load.result()

    assert "liveness probe" in failure["message"]
    assert name_of(slow.head()) == name_of(slow_head)
    assert slow.status()["autoscalerRetries"] == 0
    patch_spec(slow, suspend=True)


@pytest.mark.parametrize(
    ("process", "told"),
    [
        ("gcs_server", "gcs server has ended"),
        ("raylet", "raylet has ended"),
        ("ray.util.client.server", "client proxy has ended"),
    ],
)
@pytest.mark.long
def test_a_head_that_loses_one_process_is_replaced(release, process, told):
    cluster = release.namespace.cluster("failing").wait_ready()
    head, restarts = cluster.head(), cluster.status()["autoscalerRetries"]

    send_signal(release.namespace, head, "SIGKILL", process)

    failure = replaced(cluster, head, restarts)
    assert failure["reason"] in ("RayExited", "NodeDead")
    assert told in failure["message"] or failure["reason"] == "NodeDead"


@pytest.mark.long
def test_an_evicted_head_takes_its_workers_with_it(release):
    cluster = release.namespace.cluster("failing").wait_ready()
    patch_spec(cluster, podTypes=[{"name": "worker", "minWorkers": 1}])
    (worker,) = wait_joined(cluster, 1)
    head, restarts = cluster.head(), cluster.status()["autoscalerRetries"]

    evict(release.namespace, head)

    assert replaced(cluster, head, restarts)["reason"] == "Evicted"
    cluster.wait_told("Removed", name_of(worker), "its head is gone")
    (fresh,) = wait_joined(cluster, 1, without=[worker])
    task = "result = ray.get(ray.remote(lambda: socket.gethostname()).remote())"
    host = cluster.run(task, in_head=True)
    assert host == name_of(fresh)
