"""The GCS client against the oldest and the newest Ray, with no operator in between."""

import asyncio

import pytest

from rayhelm.gcs import GcsClient, GcsError, GcsTokenRefused, RayNodeStatus
from rayhelm.planner import Demand, Gang, plan
from support.images import image
from support.planning import node_type, shape
from support.script import Script
from support.shell import wait_until

TOKEN = "a-token-for-this-test"
ENV = {
    "HOME": "/tmp",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": TOKEN,
    "RAY_enable_autoscaler_v2": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
# A head and a worker in one pod. The file keeps Ray from probing for a cloud's metadata, and the
# fixed ports keep a raylet from giving up on agents that start slowly.
START = """
set -e
echo '{}' >~/ray_bootstrap_config.yaml
start() {
  ray start "${@:2}" --object-store-memory=80000000 --metrics-export-port=$1 \
    --dashboard-agent-grpc-port=$(($1 + 1)) --runtime-env-agent-port=$(($1 + 2)) \
    --dashboard-agent-listen-port=$(($1 + 3))
}
start 29000 --head --no-monitor --num-cpus=0 --include-dashboard=false
RAY_CLOUD_INSTANCE_ID=worker-pod RAY_NODE_TYPE_NAME=worker \
  start 29100 --address=localhost:6379 --num-cpus=1
sleep 900
"""
DRIVER = """
from ray.autoscaler.sdk import request_resources

actor = ray.remote(num_cpus=1)(type("Holder", (), {"ping": lambda self: None})).remote()
ray.get(actor.ping.remote())
group = ray.util.placement_group([{"CPU": 2}] * 2, strategy="STRICT_SPREAD")
inside = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(group)
task = ray.remote(lambda: None)
waiting = [task.options(scheduling_strategy=inside).remote(), task.options(num_cpus=64).remote()]
request_resources(num_cpus=3)
input()
"""
# The actor's process stops in Python's start-up for as long as the test's file is there.
SLOW_ACTOR = """
os.mkdir("/tmp/slow")
with open("/tmp/slow/sitecustomize.py", "w") as module:
    module.write("import os, time\\nopen('/tmp/held', 'w').close()\\n")
    module.write("while os.path.exists('/tmp/held'): time.sleep(0.1)\\n")
slow = ray.remote(runtime_env={"env_vars": {"PYTHONPATH": "/tmp/slow"}})
actor = slow(type("Plain", (), {"ping": lambda self: "alive"})).remote()
result = ray.get(actor.ping.remote())
"""


@pytest.mark.parametrize(("name", "python"), [("ray", "3.11."), ("ray-old", "3.8.")])
def test_every_call_works(namespace, name, python):
    env = [{"name": key, "value": value} for key, value in ENV.items()]
    pod = namespace.start_pod("ray", image(name), ["bash", "-c", START], env=env)
    address = f"{pod['status']['podIP']}:6379"

    def call(method, *arguments, token=TOKEN):
        async def once():
            client = GcsClient(address, token, timeout=60)
            try:
                return await method(client, *arguments)
            finally:
                await client.close()

        return asyncio.run(once())

    def worker():
        try:
            return next((n for n in call(GcsClient.state).nodes if not n.is_head), None)
        except GcsError:
            return None

    joined = wait_until(worker, "the worker")
    assert (joined.pod_name, joined.type_name, joined.total["CPU"]) == ("worker-pod", "worker", 1)
    ray_version, python_version = call(GcsClient.versions)
    assert f":{ray_version}-" in image(name)
    assert python_version.startswith(python)
    assert call(GcsClient.running_jobs) == 0
    if name == "ray":
        for token in (None, "another"):
            with pytest.raises(GcsTokenRefused):
                call(GcsClient.state, token=token)

    types = [node_type("worker", max_workers=3, CPU=2)]
    with Script(namespace, "ray", DRIVER, {"RAY_ADDRESS": "auto"}, connect=True) as driver:

        def all_waiting():
            state = call(GcsClient.state)
            return state.demand.tasks.get(shape(CPU=64)) and state.demand.floor and state

        state = wait_until(all_waiting, "the driver's demand")
        group_id = state.demand.gangs[0].details.partition(":")[0]
        group = Gang.placement_group(group_id, "STRICT_SPREAD", [shape(CPU=2)] * 2)
        assert state.demand == Demand({shape(CPU=64): 1}, (group,), {shape(CPU=1): 3})
        assert call(GcsClient.running_jobs) == 1
        assert call(GcsClient.drain_idle, joined.node_id, "too soon")

        call(GcsClient.report_config, types, 3)
        for reason in ("an older report", "over quota"):
            starting, failed = [("new-pod", "worker", "pulling")], [("worker", reason, 1e9)]
            call(GcsClient.report, state, plan(types, [], Demand(), 3), starting, failed)
        shown = namespace.exec("ray", "ray", "status", "--verbose").stdout
        assert "pulling" in shown
        assert "over quota" in shown
        driver.resume()
        driver.result()

    with Script(namespace, "ray", SLOW_ACTOR, {"RAY_ADDRESS": "auto"}, connect=True) as driver:
        wait_until(
            lambda: namespace.exec("ray", "test", "-e", "/tmp/held", check=False).returncode == 0,
            "the actor's process",
        )
        wait_until(lambda: worker().status is RayNodeStatus.IDLE, "Ray to call the worker idle")
        assert call(GcsClient.drain_idle, joined.node_id, "idle") == (
            "An actor is starting on the node."
        )
        namespace.exec("ray", "rm", "/tmp/held")
        assert driver.result() == "alive"

    wait_until(lambda: call(GcsClient.running_jobs) == 0, "the job's end")
    wait_until(lambda: worker().idle_seconds > 0, "an idle worker")
    wait_until(lambda: call(GcsClient.drain_idle, joined.node_id, "idle") is None, "the drain")
    wait_until(lambda: worker().status is RayNodeStatus.DEAD, "the worker's end")
