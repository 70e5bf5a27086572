"""What becomes of a cluster's token and its other secrets."""

import pytest

from rayhelm.api import labels

SMALL = {"name": "small", "CPU": 1, "maxWorkers": 4}


def busy_without_an_operator(world, **spec):
    cluster = world.running_cluster(SMALL, **spec)
    cluster.submit()
    cluster.wait_for_tasks(1)
    world.operators[0].crash()
    return cluster, cluster.head


def test_a_token_that_changes_while_the_operator_is_down_waits_for_the_work(world):
    cluster, head = busy_without_an_operator(world)

    cluster.change_token()
    world.start_operator("next")
    world.run(600)

    assert (cluster.head, len(cluster.running())) == (head, 1)
    assert "token has changed, so no worker is added" in cluster.condition("UpToDate").message
    assert len(cluster.events("TokenChanged")) == 1
    cluster.end_work()
    world.until(lambda: cluster.session and cluster.head.token != head.token)
    world.run(5)
    copies = {labels.token_copy_name(cluster.head.name), "demo-ray-token"}
    assert {each["metadata"]["name"] for each in world.api.list("secrets")} == copies


def test_a_secret_that_is_deleted_while_the_operator_is_down_is_put_back(world):
    cluster, head = busy_without_an_operator(world)

    cluster.delete_secret()
    world.start_operator("next")
    cluster.submit()

    assert cluster.wait_for_tasks(2).head is head
    assert cluster.condition("UpToDate").status == "True"


@pytest.mark.parametrize("consent", ["the old token", "a deletion", "a deadline"])
def test_a_head_whose_token_is_lost_runs_on_until_somebody_agrees(world, consent):
    world.refuse_token_copies()
    cluster, head = busy_without_an_operator(world)
    old = world.api.get("secrets", "team", "demo-ray-token")

    cluster.change_token()
    world.start_operator("next")
    world.run(600)

    assert (cluster.head, len(cluster.running())) == (head, 1)
    stalled = cluster.condition("Stalled")
    assert (stalled.status, stalled.reason) == ("True", "TokenChanged")
    assert f"kubectl delete pod {head.name}" in stalled.message
    if consent == "the old token":
        world.api.put("secrets", old)
    elif consent == "a deletion":
        cluster.delete_pod(head)
    else:
        cluster.edit(upgrade={"deadlineMinutes": 1})
    world.run(60)
    assert (cluster.wait_running().head is head) == (consent == "the old token")


def last_failure_after(world, cluster, output):
    cluster.submit()
    (worker,) = cluster.wait_for_tasks(1).workers()
    world.kubelet.end(worker, message=f"{output}\nrayhelm: Ray's raylet has ended.")
    return world.until(lambda: cluster.status.last_failure).message


def test_a_token_that_was_cut_is_hidden_too(world):
    cluster = world.running_cluster(SMALL)
    token = cluster.head.token

    message = last_failure_after(world, cluster, f"{token} {'x' * 660}")

    assert token[-8:] not in message + str(cluster.events())
    assert "[token] xxx" in message


SOURCES = {
    "a variable": {
        "env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s3", "key": "key"}}}]
    },
    "envFrom": {"envFrom": [{"secretRef": {"name": "s3"}}]},
    "a volume": {"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]},
}


def with_a_secret(world, source):
    metadata = {"namespace": "team", "name": "s3"}
    world.api.create("secrets", {"metadata": metadata, "stringData": {"key": "wJalrXUtnFEMI\n"}})
    volumes = [{"name": "keys", "secret": {"secretName": "s3"}}] * (source == "a volume")
    pod = {"spec": {"containers": [SOURCES[source]], "volumes": volumes}}
    return world.running_cluster(SMALL | {"podConfig": pod})


@pytest.mark.parametrize("source", SOURCES)
def test_no_value_of_a_secret_reaches_a_status_or_an_event(world, source):
    cluster = with_a_secret(world, source)

    message = last_failure_after(world, cluster, "denied for wJalrXUtnFEMI.")

    assert message.endswith("denied for [secret].")
    assert "wJalr" not in str(cluster.resource) + str(cluster.events())


def test_output_is_withheld_while_a_secret_cannot_be_read(world):
    cluster = with_a_secret(world, "envFrom")
    world.fail("get", "secrets", status=500)

    message = last_failure_after(world, cluster, "denied for wJalrXUtnFEMI.")

    assert "the Secret s3 cannot be read" in message
    cluster.end_work()
    for pod in cluster.workers():
        world.kubelet.remove(pod)
    world.run(30)
    assert not cluster.workers()
    assert "wJalr" not in str(cluster.resource) + str(cluster.events())
