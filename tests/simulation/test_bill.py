"""The bill in the status, held against the kubelet's own history."""

from collections import Counter

import pytest
from prometheus_client import REGISTRY

from simulation.service import Service
from support.bills import cost_of

# One a second.
SMALL = {"name": "small", "cost": 3600, "maxWorkers": 3}
HEAD = {"name": "head", "cost": 3600, "rayResources": {"CPU": 0}}


def running(world, *types, **spec):
    return world.running_cluster(HEAD, *types, headPodType="head", idleTimeoutMinutes=0.2, **spec)


def billed(world, owner, key="cost"):
    bill = owner.status.bill
    return {x["name"]: x[key] for x in cost_of(bill, world.now).as_dict()["podTypes"]}


def true_seconds(world):
    seconds = Counter()
    for pod in world.kubelet.history:
        if pod.is_scheduled and pod.role != "image-check":
            seconds[pod.type_name] += (pod.left or world.now) - pod.scheduled
    return dict(seconds)


def status_writes(world, seconds):
    calls = []
    world.rules.append(calls.append)
    world.run(seconds)
    world.rules.clear()
    return sum(call.plural == "rayclusters" and call.verb == "patch" for call in calls)


def test_only_time_on_a_node_counts_and_the_counter_agrees(world):
    world.kubelet.unschedulable.add("small")
    cluster = running(world, SMALL)
    cluster.submit(3, seconds=40)
    world.run(30)
    assert list(billed(world, cluster)) == ["head"]

    world.kubelet.unschedulable.clear()
    cluster.wait_for_tasks(3)
    world.until(lambda: not cluster.workers(), 120)
    world.run(2)

    cost, idle = billed(world, cluster), billed(world, cluster, "idleCost")
    assert cost == pytest.approx(true_seconds(world), abs=1)
    assert cost["small"] - idle["small"] == pytest.approx(3 * 40, abs=2)
    labels = {"namespace": "team", "cluster": "demo", "pod_type": "small"}
    assert REGISTRY.get_sample_value("rayhelm_spend_total", labels) == pytest.approx(cost["small"])


def test_a_terminating_pod_counts_and_a_suspended_cluster_costs_nothing(world):
    cluster = running(world, SMALL)
    cluster.submit()
    cluster.wait_for_tasks(1).delete_pod(cluster.workers()[0])
    world.run(40)
    cluster.edit(suspend=True)
    world.run(90)

    assert billed(world, cluster) == pytest.approx(true_seconds(world), abs=1)
    assert cluster.status.bill.rates == []


def test_pods_that_start_and_end_with_no_operator_are_billed_by_their_own_times(world):
    cluster = running(world, SMALL | {"minWorkers": 1}, SMALL | {"name": "late"})
    world.until(lambda: cluster.status.workers.ready)
    world.kubelet.unschedulable.add("late")
    cluster.submit(4)
    world.until(lambda: cluster.workers("late"))
    world.run(10)
    world.operators[0].crash()
    world.run(100)
    world.kubelet.unschedulable.clear()
    world.kubelet.end(cluster.workers("small")[0])
    world.run(200)
    world.start_operator()
    world.run(30)

    assert billed(world, cluster) == pytest.approx(true_seconds(world), abs=3)


@pytest.mark.parametrize("is_kept", [True, False], ids=["this CRD", "the released CRD"])
def test_an_idle_cluster_writes_nothing(world, monkeypatch, is_kept):
    def pruned(plural, namespace, name, operations):
        status = {key: value for key, value in operations[1]["value"].items() if key != "bill"}
        return set_status(plural, namespace, name, [operations[0], {"value": status}])

    if not is_kept:
        set_status = world.api.set_status
        monkeypatch.setattr(world.api, "set_status", pruned)
    cluster = running(world, SMALL | {"minWorkers": 1})
    world.run(80)

    assert status_writes(world, 130) == 0
    world.restart_operator()
    assert status_writes(world, 70) <= (0 if is_kept else 1)
    assert (cluster.status.bill is not None) == is_kept


def test_nodes_that_flip_every_second_add_one_write_a_minute(world):
    cluster = running(world, SMALL | {"minWorkers": 1, "maxWorkers": 1})
    world.run(80)
    for second in range(0, 180, 2):
        world.later(second, lambda: cluster.submit(seconds=1))

    assert 1 <= status_writes(world, 180) <= 3
    world.run(70)
    busy = billed(world, cluster)["small"] - billed(world, cluster, "idleCost")["small"]
    assert busy == pytest.approx(90, rel=0.15)


def test_a_service_keeps_what_its_former_clusters_cost(world):
    world.start_operator(ray_services=True)
    service = Service(world, podTypes=[HEAD, SMALL], headPodType="head").wait_settled()
    first = service.cluster
    service.edit(image="ray:2")
    service.wait_settled()
    world.run(2)  # for the status to say that the last old pod has gone
    world.restart_operator()
    world.run(30)
    assert (first.resource, billed(world, service, "idleShare")["small"] < 1) == (None, True)
    service.edit(suspend=True)
    world.run(90)

    assert billed(world, service) == pytest.approx(true_seconds(world), abs=1)
