"""Real Ray's demand gets the right pods. The memory and the GPU are only declared to Ray."""

import pytest

from support.faults import upgrade, waits_for
from support.gcs import GcsInPod
from support.pods import name_of, type_of
from support.shell import wait_until

NO_SUCH_NODE = {"example.com/pool": "none"}
DEVICE = "example.com/device"


def troubled(cost, resource="flexible", **settings):
    return {"cost": cost, "rayResources": {"CPU": 0, resource: 1}, **settings}


VALUES = {
    "idleTimeoutMinutes": 0.02,
    "unschedulableTimeoutMinutes": 0.05,
    "podTypes": {
        "cheap": {"cost": 1, "rayResources": {"flexible": 1}},
        "large": {"cost": 3, "rayResources": {"memory": 42 * 10**9}, "rayLabels": {"size": "xl"}},
        "gpu": {"cost": 30, "rayResources": {"GPU": 1}},
        "spot": troubled(0.1, nodeSelector=NO_SUCH_NODE),
        "over-quota": troubled(0.2, resources={"limits": {DEVICE: 1}}),
        "no-image": troubled(0.3, image="localhost/no-such-image:1"),
        "rare": troubled(1, "rare", nodeSelector=NO_SUCH_NODE),
        "roomy": {"cost": 10, "rayResources": {"CPU": 0, "seat": 4}, "idleTimeoutMinutes": 0.1},
        "snug": {"cost": 1, "rayResources": {"CPU": 0, "seat": 1}, "idleTimeoutMinutes": 0.05},
    },
}
HOST = "host = ray.remote(lambda: socket.gethostname())\n"


@pytest.fixture(scope="module")
def release(module_namespace):
    release = module_namespace.install(VALUES)
    # After the install, whose preflight would refuse a type that can never fit the quota.
    module_namespace.kubectl("create", "quota", "devices", f"--hard=requests.{DEVICE}=0")
    wait_until(lambda: module_namespace.get("resourcequotas", "devices").get("status"), "the quota")
    release.cluster.wait_ready()
    return release


@pytest.fixture
def cluster(release):
    release.cluster.wait_workers(0)
    release.namespace.history.clear()
    return release.cluster


def made(cluster):
    return {name_of(p): type_of(p) for p in cluster.namespace.history.created(role="worker")}


def ray_status(cluster):
    return cluster.namespace.exec(name_of(cluster.head()), "ray", "status", "--verbose").stdout


def idle_seconds(gcs, pod):
    return next(node.idle_seconds for node in gcs.state().nodes if node.pod_name == name_of(pod))


def waiting(cluster, reason):
    return [row for row in cluster.status().get("waiting", []) if row["reason"] == reason]


def test_a_client_starts_no_worker_and_each_task_gets_the_type_that_suits_it(cluster):
    code = """
print("connected")
input()
result = [
    ray.get(host.remote()),
    *ray.get([host.options(memory=20 * 10**9).remote(), host.options(num_gpus=1).remote()]),
    ray.get(host.options(label_selector={"size": "xl"}).remote()),
]
"""
    with cluster.start(HOST + code) as script:
        script.wait_for("connected")
        assert "(no resource demands)" in ray_status(cluster)
        assert made(cluster) == {}
        script.resume()
        hosts = script.result()

    assert [made(cluster)[host] for host in hosts] == ["cheap", "large", "gpu", "large"]
    assert set(made(cluster).values()) == {"cheap", "large", "gpu"}
    cluster.wait_told("Launched", "1 x (CPU=1) waiting; the cheapest choice")


def test_request_resources_grows_and_holds_and_a_strict_spread_group_becomes_ready(cluster):
    code = """
from ray.autoscaler.sdk import request_resources
request_resources(num_cpus=1)
input()
group = ray.util.placement_group([{"CPU": 0.1}] * 2, strategy="STRICT_SPREAD")
ray.get(group.ready())
result = list(ray.util.placement_group_table(group)["bundles_to_node_id"].values())
ray.util.remove_placement_group(group)
print("group removed")
input()
request_resources(num_cpus=0)
"""
    with cluster.start(code, in_head=True) as script:
        cluster.wait_workers(1)
        script.resume()
        script.wait_for("group removed")
        # Both are idle now. That one goes shows that the floor, not the clock, holds the other.
        (held,) = cluster.wait_workers(1)
        with GcsInPod(cluster.namespace, cluster.head(), cluster.token()) as gcs:
            wait_until(lambda: idle_seconds(gcs, held) > 5, "it to outstay its idle time")
        assert list(map(name_of, cluster.workers())) == [name_of(held)]
        wait_until(lambda: cluster.status()["cost"] == 1, "its cost in the status")
        script.resume()
        assert len(set(script.result())) == 2

    cluster.wait_workers(0)
    assert list(made(cluster).values()) == ["cheap", "cheap"]


def test_an_impossible_task_warns_its_driver_while_other_work_falls_back_and_runs(cluster):
    code = """
impossible = host.options(memory=64 * 10**9).remote()
result = ray.get(host.options(num_cpus=0, resources={"flexible": 1}).remote())
print("the other task ran")
input()
"""
    with cluster.start(HOST + code, in_head=True) as script:
        script.wait_for("infeasible resource requests")
        script.wait_for("the other task ran")
        (row,) = wait_until(lambda: waiting(cluster, "Infeasible"), "the reason in the status")
        assert row["message"] == "asks for 64G of memory; the largest type gives Ray 42G"
        wait_until(lambda: "exceeded quota" in ray_status(cluster), "failures in ray status")
        script.resume()
        host = script.result()

    assert made(cluster)[host] == "cheap"
    assert list(dict.fromkeys(made(cluster).values())) == ["spot", "no-image", "cheap"]
    cluster.wait_told("Launched", "spot is unavailable: found no node")
    cluster.wait_told("QuotaExceeded", "over-quota")


def test_a_pending_pod_with_no_alternative_stays_until_its_demand_goes(cluster):
    code = """
task = host.options(num_cpus=0, resources={"rare": 1}).remote()
input()
"""
    with cluster.start(HOST + code, in_head=True) as script:
        (row,) = wait_until(lambda: waiting(cluster, "Held"), "the pod to count as stuck")
        assert row["message"].startswith("rare is unavailable: found no node")
        (pod,) = map(name_of, cluster.workers())
        wait_until(lambda: f"{pod}: rare" in ray_status(cluster), "the pod in ray status")
        assert list(map(name_of, cluster.workers())) == [pod]
        script.resume()
        script.result()

    cluster.wait_workers(0)
    assert made(cluster) == {pod: "rare"}


def test_a_cheap_worker_takes_over_a_trickle_from_a_costly_one(cluster):
    code = """
import time
@ray.remote(num_cpus=0, max_retries=0)
def nap():
    time.sleep(0.1)
    return socket.gethostname()
result = [ray.get(nap.options(resources={"seat": 4}).remote())]
end = time.time() + 30
while ray.cluster_resources().get("seat") != 1 and time.time() < end:
    result.append(ray.get(nap.options(resources={"seat": 1}).remote()))
    time.sleep(1.5)
result.append(ray.get(nap.options(resources={"seat": 1}).remote()))
"""
    hosts = [made(cluster)[host] for host in cluster.run(code, in_head=True)]

    assert (hosts[:2], hosts[-1]) == (["roomy", "roomy"], "snug")
    assert list(made(cluster).values()) == ["roomy", "snug"]
    cluster.wait_told("Removed", "(Downsized)")


def test_a_worker_that_owns_a_nested_result_stays_until_that_is_released(release, cluster):
    code = """
inner = ray.remote(num_cpus=0)(lambda: 42)
outer = ray.remote(lambda: [inner.remote()])
nested = ray.get(outer.remote())
nested += ray.get(outer.options(label_selector={"size": "xl"}).remote())
print("nested")
input()
result = ray.get(nested)
del nested
input()
"""
    with cluster.start(code, in_head=True) as script:
        script.wait_for("nested")
        (idle,), (outdated,) = cluster.workers("cheap"), cluster.workers("large")
        reason = "its processes own 1 live object(s), which would die with it"
        kept = [{"pod": name_of(pod), "reason": reason} for pod in (idle, outdated)]
        wait_until(lambda: cluster.status()["kept"] == kept, "both kept past their idle time")
        assert reason in cluster.screen()
        upgrade(release, {"podTypes": {"large": {"env": {"V": "2"}}}})
        assert "1 live object(s) that it owns" in waits_for(cluster, outdated)
        script.resume()

        # The driver is still connected, so only the release lets them go.
        cluster.wait_workers(0)
        script.resume()
        assert script.result() == [42, 42]
    assert cluster.status()["kept"] == []


def test_a_gpu_task_without_a_node_holds_back_no_cpu_task_even_under_a_quota(release, cluster):
    namespace = release.namespace
    nowhere = {"nodeSelector": NO_SUCH_NODE, "rayResources": {"CPU": 8}}
    upgrade(release, {"unschedulableTimeoutMinutes": 10, "podTypes": {"gpu": nowhere}})
    code = """
stuck = host.options(num_gpus=1).remote()
result = []
for turn in ("first", "second"):
    input()
    result.append(ray.get(host.remote()))
    print(turn, "ran")
input()
"""

    def quota_is_full():
        status = namespace.get("resourcequotas", "pods").get("status")
        return status and status["used"] == status["hard"]

    with cluster.start(HOST + code, in_head=True) as script:
        wait_until(lambda: "nodes are available" in str(waiting(cluster, "Starting")), "no node")
        (pending,) = map(name_of, cluster.workers())
        script.resume()
        script.wait_for("first ran")
        wait_until(lambda: list(map(name_of, cluster.workers())) == [pending], "only it left")

        namespace.kubectl("create", "quota", "pods", f"--hard=pods={len(namespace.names('pods'))}")
        wait_until(quota_is_full, "the quota")
        script.resume()
        script.wait_for("second ran")
        wait_until(lambda: cluster.workers("gpu"), "a pending pod for the GPU task again")
        script.resume()

        assert [made(cluster)[host] for host in script.result()] == ["cheap", "cheap"]
    assert list(made(cluster).values()) == ["gpu", "cheap", "cheap", "gpu"]
