"""Nodes that are powered off or cut off, with Kubernetes' own 50 s of grace."""

import time

import pytest

from rayhelm.manifests.parts import from_field
from rayhelm_ci.disks import disks
from rayhelm_ci.nodes import API_PORT
from support.faults import COUNT, wait_joined, wait_new_head
from support.images import image
from support.jobs import SMALL_PODS, Job
from support.machines import move_operator, operator_pod, processes_on, wait_no_strays
from support.pods import is_leaving, is_ready, name_of
from support.ray_runs import Runs
from support.shell import wait_until

HEAD = {"rayHeadType": {"rayResources": {"CPU": 0}}}
ON_A_WORKER = {"entrypointResources": {"CPU": 1}}
# Its first attempt lasts until something ends it, and its second succeeds at once.
FIRST_HANGS = """
import json, os, time
attempt = json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"])["metadata"]["rayhelm/attempt"]
print("attempt", attempt, flush=True)
time.sleep(1000 if attempt == "1" else 0)
"""


def hanging(marker):
    return f"python -c '{FIRST_HANGS}' {marker}"


def reasons(status):
    return [each["reason"] for each in status["attempts"]]


def test_all_that_ran_on_a_dead_node_is_replaced_and_nothing_is_left_when_it_returns(
    namespace, machines
):
    doomed, *others = machines.mortal
    machines.open_only(doomed)
    types = HEAD | {"cpu": {"minWorkers": 1, "maxWorkers": 1}}
    jobs = {"once": {"entrypoint": hanging("once"), "retries": 1}}
    cluster = namespace.install(SMALL_PODS, {"podTypes": types, "jobs": jobs}).cluster
    job = Job(namespace, "once")
    job.wait_for("attempt 1")
    head, old = cluster.head(), cluster.workers()
    machines.open_only(*others)

    machines.power_off(doomed)

    assert job.result() == ("Complete", 0, "Succeeded", 2)
    first = job.record()["status"]["attempts"][0]
    assert (first["reason"], f"node {doomed.name}" in first["message"]) == ("HeadLost", True)
    assert cluster.status()["head"]["lastFailure"]["reason"] == "NodeLost"
    wait_joined(cluster, 1, without=old)
    machines.bring_back()
    wait_no_strays(machines, cluster)
    assert name_of(cluster.wait_ready().head()) != name_of(head)


@pytest.mark.long
@pytest.mark.parametrize("place", ["head", "worker"])
def test_on_a_node_that_is_cut_off_no_attempt_runs_beside_the_next(namespace, machines, place):
    safe, doomed, spare = machines.mortal
    machines.open_only(doomed if place == "head" else safe)
    types = HEAD | {"cpu": {"maxWorkers": 1, "rayResources": {"CPU": 3}}}
    cluster = namespace.install({"podTypes": types}).cluster.wait_ready()
    move_operator(machines, namespace, safe)
    machines.open_only(doomed)
    runs, where = Runs(namespace), ON_A_WORKER if place == "worker" else {}
    specs = {"again": {"retries": 1}, "never": {"retries": 0}}
    runs.create({x: {"entrypoint": hanging(f"run-{x}"), **specs[x], **where} for x in specs})
    for name in specs:
        runs.wait_for(name, "log", "attempt 1")
    machines.open_only(spare)

    machines.cut_off(doomed)

    wait_until(lambda: not processes_on(doomed, "run-again"), "the attempt to end itself")
    assert len(runs.status("again")["attempts"]) == 1
    assert processes_on(doomed, "run-never")
    again, never = runs.results(specs)
    lost = "HeadLost" if place == "head" else "WorkerLost"
    assert (reasons(again), reasons(never)) == ([lost, "Succeeded"], [lost])
    machines.bring_back()
    wait_no_strays(machines, cluster)
    assert not processes_on(doomed, "run-never")
    assert set(namespace.history.ready_counts(role="head")) == {0, 1}


@pytest.mark.long
def test_after_a_short_cut_the_record_says_why_the_attempt_ended(namespace, machines):
    cluster = namespace.install({"podTypes": HEAD}).cluster.wait_ready()
    head, runs = cluster.head(), Runs(namespace)
    runs.create({"again": {"entrypoint": hanging("run-again"), "retries": 1}})
    runs.wait_for("again", "log", "attempt 1")

    machines.cut_off(node := machines.of(head))
    wait_until(lambda: not processes_on(node, "run-again"), "the attempt to end itself")
    machines.bring_back()

    assert reasons(runs.result("again")) == ["CutOff", "Succeeded"]
    assert name_of(cluster.head()) == name_of(head)


@pytest.mark.long
@pytest.mark.parametrize("what", ["the API server", "the operator", "the kubelets of Ray"])
def test_nothing_is_removed_while_ray_is_sound(namespace, machines, what):
    first, second, third = machines.mortal
    machines.open_only(first)
    types = HEAD | {"cpu": {"maxWorkers": 1}}
    cluster = namespace.install({"podTypes": types}).cluster.wait_ready()
    move_operator(machines, namespace, third)
    machines.open_only(second)
    assert cluster.run(COUNT, in_head=True) == 1
    runs = Runs(namespace)
    runs.create({"again": {"entrypoint": hanging("run-again"), "retries": 1}})
    runs.wait_for("again", "log", "attempt 1")
    pods, operator = set(map(name_of, cluster.pods())), name_of(operator_pod(namespace))

    cut = {"the API server": machines.mortal, "the operator": [third]}.get(what, [first, second])
    for node in cut:
        machines.cut_off(node, None if what == "the operator" else API_PORT)
    for node in cut:
        machines.wait_marked(node)
    # A window in which it must not happen, twice as long as a verdict takes.
    time.sleep(15)
    machines.bring_back()

    wait_until(lambda: all(map(is_ready, cluster.pods())), "the pods to be ready again")
    wait_until(lambda: runs.status("again")["reason"] == "Running", "the run to be heard again")
    assert cluster.wait_ready().run(COUNT, in_head=True) == 2
    assert set(map(name_of, cluster.pods())) == pods
    assert len(runs.status("again")["attempts"]) == 1
    assert what != "the operator" or name_of(operator_pod(namespace)) != operator


@pytest.mark.long
def test_a_deleted_head_whose_kubelet_is_silent_is_ended_before_the_next(namespace, machines):
    doomed, safe, _ = machines.mortal
    machines.open_only(doomed)
    cluster = namespace.install({"podTypes": HEAD}).cluster.wait_ready()
    move_operator(machines, namespace, safe)
    head = cluster.head()
    machines.cut_off(doomed, API_PORT)

    namespace.kubectl("delete", "pod", name_of(head), "--wait=false")

    wait_new_head(cluster, head)
    assert not processes_on(doomed, "gcs_server")


@pytest.mark.long
def test_a_pod_that_has_yet_to_start_does_not_wait_out_its_dead_node(namespace, machines):
    safe, doomed, spare = machines.mortal
    machines.open_only(safe)
    # As long as a pull of a large image, but only on that node.
    slow = {
        "name": "slow",
        "image": image("ray"),
        "command": ["sh", "-c", f'[ "$NODE" != {doomed.name} ] || sleep 1000'],
        "env": [from_field("NODE", "spec.nodeName")],
    }
    cpu = {"maxWorkers": 1, "podConfig": {"spec": {"initContainers": [slow]}}}
    cluster = namespace.install({"podTypes": HEAD | {"cpu": cpu}}).cluster.wait_ready()
    machines.open_only(doomed)
    Runs(namespace).create({"waits": {"entrypoint": "true", **ON_A_WORKER}})
    wait_until(lambda: any("startTime" in x["status"] for x in cluster.workers()), "a worker")
    machines.open_only(spare)

    machines.power_off(doomed)

    assert Runs(namespace).result("waits")["state"] == "Succeeded"
    assert cluster.status()["lastFailure"]["reason"] == "NodeLost"


@pytest.mark.long
def test_with_redis_a_head_that_is_cut_off_ends_itself_and_its_actors_live_on(namespace, machines):
    doomed, safe, _ = machines.mortal
    machines.open_only(safe)
    redis = namespace.start_pod("redis", image("redis"), ["redis-server", "--protected-mode", "no"])
    machines.open_only(doomed)
    tolerance = {"redis": {"address": f"{redis['status']['podIP']}:6379"}}
    check_a_cut_off_head_ends_itself(namespace, machines, tolerance)


def check_a_cut_off_head_ends_itself(namespace, machines, tolerance):
    doomed, safe, spare = machines.mortal
    values = {"podTypes": HEAD | {"cpu": {"maxWorkers": 1}}, "faultTolerance": tolerance}
    cluster = namespace.install(values).cluster.wait_ready()
    move_operator(machines, namespace, safe)
    assert cluster.run(COUNT, in_head=True) == 1
    head = cluster.head()
    machines.open_only(spare)

    machines.cut_off(doomed)

    wait_new_head(cluster, head)
    assert not processes_on(doomed, "gcs_server")
    assert cluster.wait_ready().run(COUNT, in_head=True) == 2


@pytest.mark.long
def test_with_a_volume_a_head_that_is_cut_off_ends_before_the_next_begins(namespace, machines):
    doomed, safe, _ = machines.mortal
    machines.open_only(safe)
    # The nodes share this folder, as they would a network's file system.
    shared = {"path": f"/tmp/rayhelm-claims/{namespace.name}", "type": "DirectoryOrCreate"}
    with disks(namespace.name, image("ray"), source={"hostPath": shared}) as kind:
        machines.open_only(doomed)
        tolerance = {"volume": {"storageClassName": kind}}
        check_a_cut_off_head_ends_itself(namespace, machines, tolerance)


@pytest.mark.long
def test_a_sleeping_cluster_gets_another_waker(namespace, machines):
    safe, doomed, spare = machines.mortal
    machines.open_only(doomed)
    cluster = namespace.install({"podTypes": HEAD, "sleepAfterMinutes": 0.1}).cluster
    wait_until(lambda: cluster.pods("waker") and not cluster.pods("head"), "sleep")
    move_operator(machines, namespace, safe)
    [old] = cluster.pods("waker")
    machines.open_only(spare)

    machines.power_off(doomed)

    def waker():
        name = cluster.status()["sleep"].get("waker")
        return name != name_of(old) and name

    assert not is_leaving(namespace.get("pods", wait_until(waker, "another waker")))
    assert len(namespace.history.created(role="head")) == 1
    runs = Runs(namespace)
    runs.create({"later": "true"})
    assert runs.result("later")["state"] == "Succeeded"
