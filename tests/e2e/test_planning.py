"""Real Ray's demand gets the right pods. The memory and the GPU are only declared to Ray."""

import asyncio

import pytest

from rayhelm.gcs import GcsClient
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


def idle_seconds(cluster, pod):
    async def read():
        client = GcsClient(f"{cluster.head()['status']['podIP']}:6379", cluster.token(), 60)
        try:
            return (await client.state()).nodes
        finally:
            await client.close()

    return next(node.idle_seconds for node in asyncio.run(read()) if node.pod_name == name_of(pod))


def waiting(cluster, reason):
    return [row for row in cluster.status().get("waiting", []) if row["reason"] == reason]


def told(cluster, reason):
    return "\n".join(event["message"] for event in cluster.events() if event["reason"] == reason)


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
    reason = "1 x (CPU=1) waiting; the cheapest choice"
    wait_until(lambda: reason in told(cluster, "Launched"), "the launch's reason in an Event")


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
        wait_until(lambda: idle_seconds(cluster, held) > 5, "it to outstay its idle time")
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
    assert "spot is unavailable: found no node" in told(cluster, "Launched")
    assert "over-quota" in told(cluster, "QuotaExceeded")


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
