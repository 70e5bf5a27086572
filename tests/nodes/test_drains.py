"""`kubectl drain`, and what node autoscalers are told."""

import contextlib
import json

import pytest

from rayhelm.api import labels
from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from support.faults import COUNT, LONG_GRACE
from support.jobs import Recorder, runs
from support.pods import name_of
from support.ray_runs import Runs
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import kubectl, wait_until

pytestmark = pytest.mark.long
HEAD = {"rayHeadType": {"memory": "3Gi", "rayResources": {"CPU": 0}}}
# A STAND-IN for Karpenter: only its API group, by which the operator knows of it.
NODE_POOLS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "nodepools.karpenter.sh"},
    "spec": {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"plural": "nodepools", "kind": "NodePool"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }
        ],
    },
}


def test_each_node_in_turn_under_load_with_a_run_going_on(namespace, machines):
    recorder = Recorder(namespace, machines.steady)
    namespace.apply(CODE)
    machines.open_only(machines.mortal[0])
    operator = {"operator": {"rayServices": True}}
    batch = namespace.install(operator, {"podTypes": HEAD}, name="batch").cluster.wait_ready()
    machines.open_only(*machines.mortal)
    values = {
        "clusterOnly": True,
        "podTypes": HEAD | {"cpu": {"memory": "2Gi", "maxWorkers": 4}},
        "podDefaults": {"podConfig": WITH_CODE, "env": PATIENT_SERVE},
        "serve": {"config": config(num_replicas=2), "drainSeconds": 5},
    }
    namespace.install(values)
    service = RayService(namespace, "demo")
    service.wait_settled()
    wait_until(lambda: len(service.in_service()) == 2, "two workers to serve")
    assert len({machines.of(pod) for pod in service.pods("worker")}) == 2, "They did not spread."
    load, records = Load(service, node=machines.steady), Runs(namespace, "batch")
    records.create({"long": recorder.job("long", retries=3)})
    attempts, drained_workers = 1, 0

    for node in machines.mortal:
        recorder.wait("long", 2 * attempts - 1)
        attempts += machines.of(batch.head()) == node
        has_head = node in map(machines.of, service.pods("head"))
        drained_workers += node in map(machines.of, service.pods("worker"))
        load.take()
        node.drain()
        service.wait_settled()
        node.uncordon()
        failed = [each for each in load.take() if each.error]
        print(f"{node.name}: {len(failed)} failed{', with the head' * has_head}")
        assert failed == []

    recorder.wait("long", 2 * attempts - 1)
    recorder.end("long")
    status = records.result("long")
    assert [x["reason"] for x in status["attempts"]] == ["HeadLost"] * (attempts - 1) + [
        "Succeeded"
    ]
    assert recorder.wait("long", 2 * attempts) == runs(attempts)
    assert drained_workers >= 2


@contextlib.contextmanager
def karpenters_group():
    kubectl("apply", "--filename=-", input=json.dumps(NODE_POOLS))
    try:
        yield
    finally:
        kubectl("delete", "--filename=-", input=json.dumps(NODE_POOLS))


def test_a_guard_stands_beside_busy_pods_and_an_actors_successor_joins_in_the_drain(
    namespace, machines
):
    first, second, third = machines.mortal
    kubectl("label", "node", second.name, third.name, "karpenter.sh/capacity-type=spot")
    with karpenters_group(), contextlib.ExitStack() as stack:
        stack.callback(kubectl, "label", "nodes", "--all", "karpenter.sh/capacity-type-")
        types = HEAD | {"cpu": {"minWorkers": 0, "maxWorkers": 2}}
        cluster = namespace.install(LONG_GRACE, {"podTypes": types, "restricted": True}).cluster
        assert machines.of(cluster.wait_ready().head()) == first
        machines.open_only(second)
        cluster.run(COUNT, in_head=True)
        [worker] = cluster.workers()

        def held():
            """Each node that Karpenter must leave, and the kind of pod that says so."""
            pods = [
                x for x in cluster.pods() if labels.NO_DISRUPTION in x["metadata"]["annotations"]
            ]
            return {(machines.of(x), x["metadata"]["labels"][labels.ROLE]) for x in pods}

        wait_until(lambda: held() == {(first, "guard"), (second, "guard")}, "a guard on each")
        machines.open_only(third)
        namespace.kubectl(
            "drain", second.name, "--delete-emptydir-data", "--timeout=1s", check=False
        )

        def successors():
            return [x for x in cluster.workers() if labels.REPLACES in x["metadata"]["annotations"]]

        [successor] = wait_until(successors, "a successor")
        assert successor["metadata"]["annotations"][labels.REPLACES] == name_of(worker)
        cluster.wait_joined(1)
        assert namespace.get("pods", name_of(worker))["status"]["phase"] == "Running"
        cluster.run("ray.kill(ray.get_actor('counter', 'test'))", in_head=True)

        def is_free():
            notes = [pod["metadata"]["annotations"] for pod in cluster.pods()]
            return not held() and all(each[labels.EVICTABLE] == "true" for each in notes)

        wait_until(is_free, "the idle pods to let go of their nodes")
        assert [*map(machines.of, namespace.history.created(role="guard"))].count(first) == 1
