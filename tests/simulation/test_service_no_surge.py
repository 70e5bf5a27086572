"""`serve.surgePercent: 0`, with no node to spare. A request that would fail breaks a rule."""

import pytest

from simulation.kubelet import MISSING_IMAGE
from simulation.serve import BROKEN_IMAGE
from simulation.service import config, serving


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def full(world, replicas, per_pod=1, serve=None, **spec):
    pods = world.kubelet.nodes["cpu"] = replicas // per_pod
    types = [{"name": "cpu", "maxWorkers": pods, "rayResources": {"CPU": per_pod}}]
    return serving(world, replicas, {"surgePercent": 0, **(serve or {})}, podTypes=types, **spec)


@pytest.mark.parametrize(
    ("replicas", "per_pod", "fewest"),
    [(2, 1, 1), (3, 1, 2), (4, 2, 2), *(long(n, 1, n * 3 // 4) for n in (4, 8))],
)
def test_a_new_image_needs_no_spare_worker(world, replicas, per_pod, fewest):
    service = full(world, replicas, per_pod)

    service.edit(image="ray:2")

    assert service.wait_settled().answers() == {("ray:2", "v1:Model")}
    assert (service.most_workers, service.fewest_replicas) == (replicas // per_pod, fewest)


@pytest.mark.long
def test_max_unavailable_sets_the_step(world):
    service = full(world, 4, upgrade={"maxUnavailable": 2})

    service.edit(image="ray:2")

    assert (service.wait_settled().images(), service.fewest_replicas) == (["ray:2"] * 4, 2)


def test_a_new_config_replaces_the_replicas_in_place(world):
    service = full(world, 4)
    cluster = service.cluster

    service.edit({"config": config("v2:Model", 4)})

    assert service.wait_settled().answers() == {("ray:1", "v2:Model")}
    assert (service.cluster, service.most_workers, service.fewest_replicas) == (cluster, 4, 3)


@pytest.mark.parametrize("replicas", [1, 4])
@pytest.mark.parametrize("image", [MISSING_IMAGE, BROKEN_IMAGE])
def test_no_replica_gives_way_to_a_version_that_cannot_be_imported(world, image, replicas):
    service = full(world, replicas)
    workers = service.workers

    service.edit(image=image)

    assert ("Stalled" in service.wait_settled().holds(), service.workers) == (True, workers)


@pytest.mark.parametrize("percent", [0, long(50), long(75)])
def test_a_version_that_gets_stuck_gives_the_old_its_capacity_back(world, percent):
    service = full(world, 4)
    old = service.cluster
    world.kubelet.nodes["new"] = percent // 25

    service.edit(podTypes=[{"name": "new", "maxWorkers": 4}])

    assert (service.wait_settled(900).cluster, len(old.workers())) == (old, 4)
    assert ("Stalled" in service.holds(), service.fewest_replicas) == (True, 3)


@pytest.mark.parametrize("has_node", [True, False])
def test_a_lone_replica_has_a_gap_and_comes_back_if_its_successor_does_not_start(world, has_node):
    service = full(world, 1)
    old, service.is_excused = service.cluster, True
    world.kubelet.nodes["new"] = int(has_node)

    service.edit(podTypes=[{"name": "new", "maxWorkers": 1}])

    world.until(lambda: not service.endpoints(), 120)
    assert (service.wait_settled().cluster is not old, service.most_workers) == (has_node, 1)


@pytest.mark.parametrize(("replicas", "percent"), [(4, 25), (2, 50)])
def test_a_canary_takes_the_nearest_share_that_frees_a_pod(world, replicas, percent):
    service = full(world, replicas, serve={"canaryPercent": 10})

    service.edit(image="ray:2")

    assert len(service.wait_held(percent).workers()) == 1


def test_a_lone_replica_never_gives_way_to_a_canary(world):
    service = full(world, 1, serve={"canaryPercent": 25})
    workers = service.workers

    service.edit(image="ray:2")

    assert ("Stalled" in service.wait_settled().holds(), service.workers) == (True, workers)


@pytest.mark.long
def test_a_cluster_without_its_head_serves_on_until_there_is_room(world):
    service = full(world, 2)
    old = service.cluster

    world.kubelet.end(old.head)
    world.run(300)
    assert {pod.owner for pod in service.endpoints()} == {old.uid}
    world.kubelet.nodes["cpu"] = 3

    assert service.wait_settled(900).cluster is not old
