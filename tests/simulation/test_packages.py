"""Every head of one list has the same versions, and a list that cannot be built harms nothing."""

import pytest

from simulation.test_services import serving
from simulation.test_sleep import submit, wait_asleep

CPU = {"name": "cpu", "maxWorkers": 2}


@pytest.fixture(autouse=True)
def index(world):
    world.index |= {"tone": "1.0", "greeting": "1.0"}


def next_head(cluster):
    old = cluster.head
    cluster.world.until(lambda: cluster.head not in (None, old), 120)
    cluster.wait_running()
    return cluster.head


def test_the_status_follows_the_first_build(world):
    world.start_operator()
    cluster = world.add_cluster(packages=["tone"])

    world.until(lambda: cluster.status.packages and cluster.status.packages.state == "Building")
    assert cluster.condition("Ready").message == "The head is building its packages."
    cluster.wait_running()

    packages = cluster.status.packages
    assert (packages.state, [each.versions for each in packages.builds]) == (
        "Ready",
        [["tone==1.0"]],
    )


def test_the_versions_outlast_the_head_the_operator_and_a_sleep(world):
    cluster = world.running_cluster(CPU, packages=["tone"], sleepAfterMinutes=1)
    world.index["tone"] = "2.0"

    world.kubelet.end(cluster.head)
    assert next_head(cluster).builds.versions == ["tone==1.0"]

    wait_asleep(cluster)
    world.restart_operator()
    world.run(30)
    submit(cluster)
    assert next_head(cluster).builds.versions == ["tone==1.0"]


def test_a_new_list_is_resolved_anew_and_a_rollback_brings_the_old_versions_back(world):
    cluster = world.running_cluster(CPU, packages=["tone"])
    world.index["tone"] = "2.0"

    cluster.edit(packages="tone\ngreeting")
    assert next_head(cluster).builds.versions == ["tone==2.0", "greeting==1.0"]

    cluster.edit(packages=["tone  # as before"])
    assert next_head(cluster).builds.versions == ["tone==1.0"]


def test_a_list_that_cannot_be_built_leaves_the_cluster_working_until_it_can(world):
    cluster = world.running_cluster(CPU, packages=["tone"])
    head = cluster.head

    cluster.edit(packages=["tone", "late"])
    world.until(lambda: cluster.status.packages.state == "Failed")
    cluster.submit(1, seconds=1)
    cluster.wait_for_tasks(1)
    world.run(200)

    assert (cluster.head, cluster.status.phase) == (head, "Running")
    assert cluster.status.packages.message == "late was not found."

    world.index["late"] = "1.0"
    world.until(lambda: cluster.head not in (None, head), 400)
    cluster.wait_running()
    assert cluster.status.packages.state == "Ready"


def test_a_first_list_that_cannot_be_built_stalls_with_the_cause(world):
    world.start_operator()
    cluster = world.add_cluster(packages=["typo"])

    world.until(lambda: cluster.status.phase and cluster.condition("Stalled").status == "True")

    assert "typo was not found" in cluster.condition("Stalled").message
    assert cluster.status.packages.state == "Failed"


def test_each_cluster_of_a_service_has_the_same_versions(world):
    service = serving(world, packages=["tone"])
    world.index["tone"], first = "2.0", service.cluster

    world.kubelet.end(first.head)
    world.until(lambda: first not in service.clusters, 300)
    assert service.wait_settled().cluster.head.builds.versions == ["tone==1.0"]

    service.edit(suspend=True)
    world.until(lambda: service.status.phase == "Suspended", 400)
    service.edit(suspend=False)
    assert service.wait_settled().cluster.head.builds.versions == ["tone==1.0"]
    assert service.status.packages.state == "Ready"
