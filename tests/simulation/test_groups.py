"""A group of hosts is made, kept, upgraded and removed whole."""

import pytest

from rayhelm.api import labels
from simulation.kubelet import MISSING_IMAGE
from simulation.process import Fate

TRAIN = {"name": "train", "CPU": 1, "hosts": 3, "maxWorkers": 6}
CHANGED = {"env": {"REVISION": "2"}}


def groups(pods):
    found = {}
    for pod in pods:
        found.setdefault(pod.group, []).append(pod)
    return list(found.values())


def joined(cluster):
    return [pod for pod in cluster.workers() if pod.is_live and pod.node]


def test_one_task_starts_a_whole_group_which_goes_once_all_its_hosts_are_idle(world):
    cluster = world.running_cluster(TRAIN, idleTimeoutMinutes=0.2)
    cluster.submit(seconds=100)
    world.until(lambda: len(joined(cluster)) == 3)

    world.run(90)
    assert [pod.hostname for pod in joined(cluster)] == ["train-0-0", "train-0-1", "train-0-2"]
    assert (cluster.status.pod_types[0].hosts, cluster.status.workers.ready) == (3, 3)
    service = world.api.get("services", "team", "demo-ray-pods")
    assert service["spec"]["selector"].items() <= joined(cluster)[0].labels.items()

    world.until(lambda: not cluster.workers())
    assert (len(cluster.made()), len(world.ray.finished)) == (3, 1)
    assert all(pod.node.is_drained for pod in cluster.made())


def test_a_host_that_owns_an_object_keeps_its_group_whole(world):
    cluster = world.running_cluster(TRAIN, idleTimeoutMinutes=0)
    cluster.submit(seconds=5, owned_seconds=100)
    world.until(lambda: world.ray.finished)

    world.run(95)
    assert len(joined(cluster)) == 3
    assert len(cluster.status.kept) == 1

    world.until(lambda: not cluster.workers(), 30)


def land_work_during_the_drain(world, cluster, count, **options):
    """After the operator has asked all three hosts, as it marks the last."""

    def rule(call):
        if (call.verb, call.plural) == ("patch", "pods") and call.name.endswith("-2"):
            world.rules.clear()
            cluster.submit(count, **options)

    world.rules.append(rule)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_host_that_refuses_its_drain_finishes_its_work(world, restarts):
    cluster = world.running_cluster(TRAIN, idleTimeoutMinutes=0.2)
    cluster.submit(seconds=1)
    world.until(lambda: world.ray.finished)
    land_work_during_the_drain(world, cluster, 1, seconds=200)

    world.until(lambda: len(cluster.workers()) == 1)
    if restarts:
        world.restart_operator()
    world.run(150)
    (survivor,) = joined(cluster)
    assert [each.pod for each in cluster.status.outdated] == [survivor.name]

    world.until(lambda: not cluster.workers())
    assert (len(world.ray.finished), len(cluster.made())) == (2, 3)
    assert cluster.status.last_failure is None


def test_a_group_whose_hosts_all_refused_is_replaced_whole_at_a_later_loss(world):
    cluster = world.running_cluster(TRAIN, idleTimeoutMinutes=0.2)
    cluster.submit(seconds=1)
    world.until(lambda: world.ray.finished)
    land_work_during_the_drain(world, cluster, 3)
    old = cluster.wait_for_tasks(3).workers()
    world.run(70)

    world.kubelet.end(old[0])
    world.until(lambda: all(pod.is_gone for pod in old) and len(cluster.running()) == 3)


@pytest.mark.parametrize("fault", ["crash", "deletion", "lost node"])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_group_that_loses_a_host_is_replaced_whole(world, fault, restarts):
    cluster = world.running_cluster(TRAIN | {"maxWorkers": 3})
    cluster.submit(3)
    old = cluster.wait_for_tasks(3).workers()
    world.run(40)

    strikes = {"crash": world.kubelet.end, "deletion": cluster.delete_pod}
    strikes.get(fault, world.kubelet.silence)(old[1])
    if restarts:
        world.restart_operator()

    world.until(lambda: all(pod.is_gone for pod in old) and len(cluster.running()) == 3, 150)
    (new,) = groups(cluster.workers())
    assert (len(new), len(cluster.made())) == (3, 6)
    assert new[0].group != old[0].group


def test_a_group_that_a_quota_cuts_short_is_rolled_back_and_tried_again(world):
    cluster = world.running_cluster(TRAIN)
    world.api.pod_quota = 3
    cluster.submit()

    world.until(lambda: cluster.made() and not cluster.workers())
    assert world.until(lambda: cluster.status.last_failure, 2).reason == "QuotaExceeded"
    assert not any(pod.node for pod in cluster.made())

    world.api.pod_quota = None
    assert len(cluster.wait_for_tasks(1).workers()) == 3


def test_the_next_operator_rolls_back_a_group_that_the_last_had_begun(world):
    cluster = world.running_cluster(TRAIN)
    world.rules.append(lambda call: Fate(crashes=True) if str(call.name).endswith("-1") else None)
    cluster.submit()
    world.until(lambda: not world.operators)
    world.rules.clear()
    begun = cluster.workers()
    assert 0 < len(begun) < 3

    world.run(1)
    world.start_operator()

    cluster.wait_for_tasks(1)
    assert all(pod.is_gone and not pod.node for pod in begun)
    assert len(cluster.workers()) == 3


def test_a_group_with_too_few_nodes_gives_them_back_at_the_timeout_and_waits_before_the_next(world):
    world.kubelet.nodes = {"train": 2}
    cluster = world.running_cluster(TRAIN, unschedulableTimeoutMinutes=1)
    cluster.submit()

    world.run(55)
    assert sum(pod.is_scheduled for pod in cluster.workers()) == 2
    assert not cluster.running()
    world.run(15)
    assert not cluster.workers()
    assert "2 of 3 hosts on nodes" in cluster.status.pod_types[0].unavailable
    world.run(280)
    assert len(cluster.made()) == 3

    world.kubelet.nodes = {}
    cluster.wait_for_tasks(1)


def test_a_group_with_no_node_keeps_waiting_and_has_the_whole_timeout_once_nodes_come(world):
    world.kubelet.nodes = {"train": 0}
    cluster = world.running_cluster(TRAIN, unschedulableTimeoutMinutes=1)
    cluster.submit()
    world.run(300)

    for count in (1, 2, 3):
        world.kubelet.nodes = {"train": count}
        world.run(20)

    assert (len(cluster.running()), len(cluster.made())) == (1, 3)


def test_a_half_made_group_goes_when_its_work_does(world):
    world.kubelet.nodes = {"train": 2}
    cluster = world.running_cluster(TRAIN)
    cluster.submit()
    world.run(30)

    cluster.end_work()

    world.until(lambda: not cluster.workers(), 20)


def test_hosts_whose_image_will_not_pull_give_their_nodes_back(world):
    pod_type = TRAIN | {"image": MISSING_IMAGE}
    cluster = world.running_cluster(pod_type, unschedulableTimeoutMinutes=1)
    cluster.submit()

    world.until(lambda: cluster.made() and not cluster.workers(), 70)
    assert "cannot pull the image" in cluster.status.last_failure.message


def test_an_outdated_group_waits_for_its_last_busy_host(world):
    cluster = world.running_cluster(TRAIN | {"minWorkers": 3, "maxWorkers": 3})
    cluster.submit(seconds=100)
    world.until(lambda: len(joined(cluster)) == 3)
    old = cluster.workers()

    cluster.edit(podTypes=[TRAIN | {"minWorkers": 2, "maxWorkers": 2, "hosts": 2}])
    world.run(80)
    assert joined(cluster) == old
    assert len(cluster.status.outdated) == 3

    world.until(lambda: all(pod.is_gone for pod in old) and len(joined(cluster)) == 2)
    assert len(world.ray.finished) == 1


@pytest.mark.parametrize("has_room", [True, False])
def test_busy_groups_roll_one_at_a_time_at_the_deadline(world, has_room):
    pod_type = TRAIN | {"maxWorkers": 9 if has_room else 6}
    cluster = world.running_cluster(pod_type, upgrade={"deadlineMinutes": 0.1})
    cluster.submit(6, is_detached=True)
    old = cluster.wait_for_tasks(6).workers()

    cluster.edit(podTypes=[pod_type | CHANGED])
    serving = set()

    def is_rolled():
        serving.add(len(joined(cluster)))
        return all(pod.is_gone for pod in old) and len(cluster.running()) == 6

    world.until(is_rolled, 400)
    assert min(serving) == (6 if has_room else 3)
    assert list(map(len, groups(cluster.made()))) == [3] * 4


@pytest.mark.parametrize("limit", [{"maxWorkers": 5}, {"maxCost": 5}])
def test_a_lowered_limit_takes_one_group_and_leaves_the_other(world, limit):
    cluster = world.running_cluster(TRAIN | {"cost": 1}, idleTimeoutMinutes=60)
    cluster.submit(6, seconds=20)
    world.until(lambda: len(world.ray.finished) == 6)

    cluster.edit(**limit)
    world.run(60)

    assert list(map(len, groups(cluster.workers()))) == [3]
    assert len(cluster.made()) == 6


def test_a_spare_group_is_kept_beside_a_busy_one_and_no_more(world):
    cluster = world.running_cluster(TRAIN | {"spareWorkers": 3}, idleTimeoutMinutes=0.1)
    world.until(lambda: len(joined(cluster)) == 3)

    cluster.submit(seconds=40)
    world.until(lambda: len(joined(cluster)) == 6)
    world.run(120)

    assert list(map(len, groups(cluster.workers()))) == [3]
    assert len(cluster.made()) == 6


def test_the_hosts_service_is_put_back(world):
    world.running_cluster(TRAIN)
    name = labels.hosts_service_name("demo")
    world.until(lambda: world.api.get("services", "team", name))

    world.api.delete("services", "team", name)

    assert (
        world.until(lambda: world.api.get("services", "team", name))["spec"]["clusterIP"] == "None"
    )
