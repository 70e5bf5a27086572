import pytest

from rayhelm.api.cluster import resolve
from rayhelm.api.model import ClusterSpec

GIB = 2**30


def cluster(*types, **keys):
    return resolve("demo", ClusterSpec.model_validate({"podTypes": list(types), **keys}))


def test_an_empty_spec_is_a_head_without_cpus_and_up_to_three_workers():
    own = cluster()
    assert (own.head.name, own.head.size.memory) == ("rayHeadType", 2 * GIB)
    assert own.head.ray_resources["CPU"] == 0
    (worker,) = own.workers.values()
    assert (worker.name, worker.min_workers, worker.max_workers) == ("rayWorkerType", 0, 3)
    assert (worker.cost, worker.priority, worker.idle_seconds) == (1.125, 0, 300)
    assert own.token_secret == ("demo-ray-token", "token")


def test_the_default_image_never_moves():
    assert cluster().head.image == "rayproject/ray:2.61.0-py311"


def test_nobody_inherits_a_worker_type():
    assert list(cluster({"name": "own"}, None).workers) == ["own"]


def test_the_heads_type_is_a_worker_type_only_with_workers_of_its_own():
    def workers(**keys):
        types = {"name": "h", **keys}, {"name": "w"}
        return list(cluster(*types, headPodType="h", podDefaults={"maxWorkers": 5}).workers)

    assert workers() == workers(maxWorkers=0) == ["w"]
    assert workers(maxWorkers=2) == ["h", "w"]


@pytest.mark.parametrize(
    ("own", "limit", "expected"),
    [
        ({}, 800, 800),
        ({}, 0, 0),
        ({"minWorkers": 5}, None, 5),
        ({"maxWorkers": 0}, 800, 0),
        ({"maxWorkers": "7"}, None, 7),
    ],
)
def test_max_workers_follows_the_cluster_and_is_never_defaulted_below_the_minimum(
    own, limit, expected
):
    assert cluster({"name": "w", **own}, maxWorkers=limit).workers["w"].max_workers == expected


def test_a_types_zero_wins_over_pod_defaults():
    keys = ("minWorkers", "cost", "priority", "idleTimeoutMinutes")
    own = cluster({"name": "w", **dict.fromkeys(keys, 0)}, podDefaults=dict.fromkeys(keys, 2))
    worker = own.workers["w"]
    assert (worker.min_workers, worker.cost, worker.priority, worker.idle_seconds) == (0, 0, 0, 0)
    assert own.head.min_workers == 0


def test_ray_resources_win_over_the_size_and_leave_the_cost():
    own = {"name": "w", "CPU": 2, "memory": "8Gi", "rayResources": {"CPU": 9}}
    worker = cluster(own, podDefaults={"rayResources": {"CPU": 1, "x": 1}}).workers["w"]
    assert worker.ray_resources == {"CPU": 9, "GPU": 0, "memory": int(0.7 * 8 * GIB), "x": 1}
    assert worker.cost == 3


def test_the_size_wins_over_a_shared_command_but_not_over_a_types_own_flags():
    shared = cluster(workerStartRayCommands=["ray start --num-cpus=8"])
    own = cluster(podDefaults={"rayStartParams": {"num-cpus": 8}})
    assert [each.workers["rayWorkerType"].ray_resources["CPU"] for each in (shared, own)] == [1, 8]


def test_worker_setup_commands_skip_the_head():
    own = cluster(podDefaults={"setupCommands": ["a"], "workerSetupCommands": ["b"]})
    assert own.head.setup_commands == ("a",)
    assert own.workers["rayWorkerType"].setup_commands == ("a", "b")


def test_ports_follow_the_heads_command():
    ports = cluster(headStartRayCommands=["ray start --ray-client-server-port 50051"]).ports
    assert (ports.gcs, ports.client, ports.dashboard) == (6379, 50051, 8265)


def test_the_token_comes_from_the_users_secret_or_from_none():
    own = {"existingSecret": "mine", "existingSecretKey": "k"}
    assert cluster(auth=own).token_secret == ("mine", "k")
    assert cluster(auth={**own, "enabled": False}).token_secret is None
