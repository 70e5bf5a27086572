"""The GCS client against the oldest and the newest Ray, with no operator in between."""

import pytest

from rayhelm.clients.gcs import GcsError, GcsTokenRefused, Owned, RayNodeStatus
from rayhelm.planner import Demand, Gang, plan
from support.faults import send_signal
from support.gcs import GcsInPod
from support.images import image
from support.namespace import Namespace
from support.planning import node_type, shape
from support.script import Script
from support.shell import wait_until

TOKEN = "a-token-for-this-test"
ENV = {
    "PYTHONUNBUFFERED": "1",
    "HOME": "/tmp",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": TOKEN,
    "RAY_enable_autoscaler_v2": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
# The file keeps Ray from probing for a cloud's metadata, and the fixed ports keep a raylet from
# giving up on agents that start slowly.
START = """
set -e
echo '{}' >~/ray_bootstrap_config.yaml
ray start "$@" --object-store-memory=80000000 --metrics-export-port=29000 \
  --dashboard-agent-grpc-port=29001 --runtime-env-agent-port=29002 \
  --dashboard-agent-listen-port=29003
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
@ray.remote
def prepare():
    os.mkdir("/tmp/slow")
    with open("/tmp/slow/sitecustomize.py", "w") as module:
        module.write("import os, time\\nopen('/tmp/held', 'w').close()\\n")
        module.write("while os.path.exists('/tmp/held'): time.sleep(0.1)\\n")

ray.get(prepare.remote())
slow = ray.remote(runtime_env={"env_vars": {"PYTHONPATH": "/tmp/slow"}})
actor = slow(type("Plain", (), {"ping": lambda self: "alive"})).remote()
result = ray.get(actor.ping.remote())
"""
# Tasks run on the worker, and the actors on the head, so that the worker only owns them.
OWNER = """
task = ray.remote(num_cpus=0.1)
Plain = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.01})(type("Plain", (), {}))

def step(name):
    print(f"<{name}>")
    input()

def make_actor(**options):
    actor = Plain.options(**options).remote()
    ray.get(actor.__ray_ready__.remote())
    return actor

inner = task(lambda: 42)
plain = task(lambda: ray.get(inner.remote())).remote()
ray.get(plain)
step("a plain result")
nested = ray.get(task(lambda: [inner.remote()]).remote())
step("a nested result")
del nested
step("the result dropped")
actor = ray.get(task(make_actor).remote())
step("an actor")
ray.kill(actor)
step("the actor killed")
detached = ray.get(task(make_actor).remote(name="detached", lifetime="detached"))
step("a detached actor")
ray.kill(detached)
"""


@pytest.fixture(scope="module", params=["ray", "ray-old"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def namespace(crd, name):
    """It holds the pods `ray`, the head, and `worker`. The file's last test ends both nodes."""

    def start(pod, *flags, **variables):
        env = [{"name": key, "value": value} for key, value in (ENV | variables).items()]
        return fresh.start_pod(pod, image(name), ["bash", "-c", START, "-", *flags], env=env)

    with Namespace() as fresh:
        head = start("ray", "--head", "--no-monitor", "--num-cpus=0", "--include-dashboard=false")
        wait_until(lambda: "Ray runtime started" in fresh.logs("ray"), "the head")
        flags = f"--address={head['status']['podIP']}:6379", "--num-cpus=1"
        start("worker", *flags, RAY_CLOUD_INSTANCE_ID="worker-pod", RAY_NODE_TYPE_NAME="worker")
        yield fresh


@pytest.fixture(scope="module")
def gcs(namespace):
    with GcsInPod(namespace, namespace.get("pods", "ray"), TOKEN) as client:
        wait_until(lambda: worker(client), "the worker")
        yield client


def worker(gcs):
    try:
        return next((node for node in gcs.state().nodes if not node.is_head), None)
    except GcsError:
        return None


def driver_of(namespace, code):
    return Script(namespace, "ray", code, {"RAY_ADDRESS": "auto"}, connect=True)


def test_nodes_versions_demand_and_reports(namespace, name, gcs):
    joined = worker(gcs)
    assert (joined.pod_name, joined.type_name, joined.total["CPU"]) == ("worker-pod", "worker", 1)
    ray_version, python_version = gcs.versions()
    assert f":{ray_version}-" in image(name)
    assert python_version.startswith({"ray": "3.11.", "ray-old": "3.8."}[name])
    assert gcs.running_jobs() == 0
    if name == "ray":
        for token in (None, "another"):
            stranger = GcsInPod(namespace, namespace.get("pods", "ray"), token)
            with stranger, pytest.raises(GcsTokenRefused):
                stranger.state()

    types = [node_type("worker", max_workers=3, CPU=2)]
    with driver_of(namespace, DRIVER) as driver:

        def all_waiting():
            state = gcs.state()
            return state.demand.tasks.get(shape(CPU=64)) and state.demand.floor and state

        state = wait_until(all_waiting, "the driver's demand")
        group_id = state.demand.gangs[0].details.partition(":")[0]
        group = Gang.placement_group(group_id, "STRICT_SPREAD", [shape(CPU=2)] * 2)
        assert state.demand == Demand({shape(CPU=64): 1}, (group,), {shape(CPU=1): 3})
        assert gcs.running_jobs() == 1
        assert gcs.drain_idle(joined.node_id, "too soon")

        gcs.report_config(types, 3)
        for reason in ("an older report", "over quota"):
            starting, failed = [("new-pod", "worker", "pulling")], [("worker", reason, 1e9)]
            gcs.report(state, plan(types, [], Demand(), 3), starting, failed)
        shown = namespace.exec("ray", "ray", "status", "--verbose").stdout
        assert "pulling" in shown
        assert "over quota" in shown
        driver.resume()
        driver.result()


def test_a_node_owns_only_what_is_live_and_would_die_with_it(namespace, gcs):
    node = worker(gcs).node_id
    steps = {
        "a plain result": Owned(0, 0),
        "a nested result": Owned(objects=1, actors=0),
        "the result dropped": Owned(0, 0),
        "an actor": Owned(objects=0, actors=1),
        "the actor killed": Owned(0, 0),
        "a detached actor": Owned(0, 0),
    }
    with driver_of(namespace, OWNER) as driver:
        for step, owned in steps.items():
            driver.wait_for(f"<{step}>")
            wait_until(lambda owned=owned: gcs.owned_on(node) == owned, f"{owned} after {step}")
            driver.resume()
        driver.result()


def test_a_drain_spares_a_starting_actor_and_is_known_afterwards(namespace, gcs):
    node = worker(gcs).node_id
    with driver_of(namespace, SLOW_ACTOR) as driver:
        wait_until(
            lambda: not namespace.exec("worker", "test", "-e", "/tmp/held", check=False).returncode,
            "the actor's process",
        )
        wait_until(lambda: worker(gcs).status is RayNodeStatus.IDLE, "Ray to call the worker idle")
        assert gcs.drain_idle(node, "idle") == "An actor is starting on the node."
        namespace.exec("worker", "rm", "/tmp/held")
        assert driver.result() == "alive"

    wait_until(lambda: gcs.running_jobs() == 0, "the job's end")
    wait_until(lambda: worker(gcs).idle_seconds > 0, "an idle worker")
    assert not gcs.was_drained(node)
    wait_until(lambda: gcs.drain_idle(node, "idle") is None, "the drain")
    wait_until(lambda: worker(gcs).status is RayNodeStatus.DEAD, "the worker's end")
    assert gcs.was_drained(node)
    assert not gcs.owned_on(node)

    (head,) = [each.node_id for each in gcs.state().nodes if each.is_head]
    send_signal(namespace, namespace.get("pods", "ray"), "SIGKILL", "raylet")
    wait_until(
        lambda: all(each.status is RayNodeStatus.DEAD for each in gcs.state().nodes), "a crash"
    )
    assert not gcs.was_drained(head)
