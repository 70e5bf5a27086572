"""Workers, the Service and the token Secret are mended when something breaks them."""

import json

import pytest

from support.faults import (
    LONG_GRACE,
    QUICK_HEAD,
    check_an_evicted_worker_finishes_its_task,
    patch_spec,
    send_signal,
    wait_joined,
)
from support.pods import name_of
from support.shell import wait_until

SOUND = {"name": "sound", "minWorkers": 1, "maxWorkers": 1}


@pytest.fixture(scope="module")
def shared(module_namespace):
    cluster = module_namespace.install(QUICK_HEAD, LONG_GRACE, flags=["--no-hooks"]).cluster
    patch_spec(cluster, podTypes=[SOUND])
    return cluster.wait_ready()


@pytest.fixture
def worker(shared):
    return wait_joined(shared, 1)[0]


def test_a_crashed_worker_is_replaced_with_the_same_token_after_its_secret_is_deleted(
    shared, worker
):
    token, head = shared.token(), shared.head()
    shared.namespace.kubectl("delete", "secret", "demo-ray-token")

    send_signal(shared.namespace, worker, "SIGKILL", "raylet")

    wait_joined(shared, 1, without=[worker])
    assert shared.status()["lastFailure"]["pod"] == name_of(worker)
    assert (shared.token(), name_of(shared.head())) == (token, name_of(head))


def test_an_evicted_worker_finishes_its_task_and_is_replaced(shared, worker):
    notes = worker["metadata"]["annotations"]
    assert notes["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    assert notes["karpenter.sh/do-not-disrupt"] == "true"

    check_an_evicted_worker_finishes_its_task(shared, has_room=False)

    wait_joined(shared, 1, without=[worker])


def test_an_actor_that_keeps_outgrowing_its_worker_is_told(shared, worker):
    """The kernel may kill Ray's agent too, and then it is the next worker that is told of."""
    program = """
        @ray.remote(num_cpus=1, max_restarts=-1)
        class Model:
            def __init__(self):
                self.weights = b"w" * 3 * 2**30

        model = Model.remote()
        input()
    """
    with shared.start(program, in_head=True):
        wait_until(
            lambda: "Raise podTypes.sound.memory" in shared.screen(), "the screen to tell it"
        )
        [row] = wait_until(lambda: shared.status().get("outOfMemory"), "the status to tell it")

    assert (row["pod"].startswith("demo-sound-"), row["kills"] > 1) == (True, True)
    shared.wait_told("OutOfMemory", row["pod"], "Raise podTypes.sound.memory")


@pytest.mark.long
def test_a_worker_that_hangs_in_terminating_is_replaced(shared, worker):
    namespace, pod = shared.namespace, f"pod/{name_of(worker)}"

    def set_finalizers(names):
        patch = json.dumps({"metadata": {"finalizers": names}})
        namespace.kubectl("patch", pod, "--type=merge", "-p", patch)

    set_finalizers(["example.com/hold"])
    try:
        namespace.kubectl("delete", pod, "--grace-period=1", "--wait=false")
        wait_until(lambda: len(shared.workers()) == 2, "a replacement beside it")
    finally:
        set_finalizers(None)


def test_the_service_is_put_back_when_deleted_or_edited(shared):
    namespace = shared.namespace
    before = namespace.get("services", "demo-ray-head")

    def restored():
        service = namespace.get("services", "demo-ray-head")
        keys = ("ports", "selector", "type")
        return service and all(service["spec"][k] == before["spec"][k] for k in keys) and service

    namespace.kubectl("delete", "service", "demo-ray-head")
    wait_until(restored, "the Service back")
    edit = {
        "metadata": {"labels": None, "annotations": {"example.com/theirs": "kept"}},
        "spec": {"type": "NodePort", "selector": {"a": "b"}, "ports": [{"port": 1}]},
    }
    namespace.kubectl("patch", "service/demo-ray-head", "--type=merge", "-p", json.dumps(edit))

    service = wait_until(restored, "the Service mended")
    assert service["metadata"]["labels"] == before["metadata"]["labels"]
    assert service["metadata"]["annotations"] == {"example.com/theirs": "kept"}


@pytest.mark.long
def test_a_worker_too_slow_for_rays_own_wait_on_its_agent_joins_at_the_first_try(shared):
    slow = {"name": "slow", "minWorkers": 1, "resources": {"limits": {"cpu": "100m"}}}
    patch_spec(shared, podTypes=[SOUND, slow])

    wait_joined(shared, 2)

    assert len(shared.namespace.history.created(pod_type="slow")) == 1
    patch_spec(shared, podTypes=[SOUND])


@pytest.mark.long
def test_types_that_always_fail_back_off_and_say_why(shared, worker):
    # What `pip install ray==...` would do, where no index can be reached.
    other_ray = (
        "mkdir /tmp/other && echo 'import ray; ray.__version__ = \"2.99.0\"' "
        ">/tmp/other/sitecustomize.py && echo 'export PYTHONPATH=/tmp/other' >>~/.bashrc"
    )
    leaky = 'echo "the token is $RAY_AUTH_TOKEN"; exit 3'
    types = [
        {"name": "mismatched", "minWorkers": 1, "setupCommands": [other_ray]},
        {"name": "leaky", "minWorkers": 1, "setupCommands": [leaky]},
    ]
    assert shared.condition("MinWorkersReady")["status"] == "True"
    patch_spec(shared, podTypes=[SOUND, *types])

    assert "2.99.0" in shared.wait_told("VersionMismatch")["message"]
    assert "the token is [token]" in shared.wait_told("SetupFailed")["message"]
    history = shared.namespace.history
    wait_until(lambda: len(history.created(pod_type="leaky")) > 1, "another try")
    wait_until(
        lambda: any("exit code 3" in x.get("unavailable", "") for x in shared.status()["podTypes"]),
        "the reason in the status",
    )
    assert history.most_at_once(pod_type="leaky") == 1
    wait_until(
        lambda: shared.condition("MinWorkersReady")["reason"] == "WorkersFailing", "the condition"
    )
    assert [shared.condition(x)["status"] for x in ("MinWorkersReady", "Ready")] == [
        "False",
        "True",
    ]
    assert "stays below its minimum of 1" in shared.screen()
    (operator,) = [x for x in shared.namespace.names("pods") if "operator" in x]
    said = json.dumps([shared.status(), shared.events()]) + shared.namespace.logs(operator)
    assert shared.token() not in said

    silent = {"name": "silent", "minWorkers": 1, "setupCommands": ["sleep 1000"]}
    patch_spec(shared, podTypes=[SOUND, silent], joinTimeoutMinutes=0.05)
    shared.wait_told("NeverJoined")
    wait_until(lambda: len(history.created(pod_type="silent")) > 1, "its replacement")
    assert [name_of(pod) for pod in shared.workers("sound")] == [name_of(worker)]
