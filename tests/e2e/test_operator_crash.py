"""An operator that is gone for a while makes no pod twice, and ends no work."""

import json
import subprocess

import pytest

from support.faults import QUICK_HEAD, patch_spec, signal_command, wait_observed
from support.pods import name_of
from support.shell import wait_until

WORKERS = 300
# They stay Pending, so that hundreds cost the machine nothing.
PENDING = {"name": "many", "podConfig": {"spec": {"schedulerName": "none"}}}


@pytest.mark.long
def test_a_killed_operator_and_then_its_standby_finish_the_scale_up(namespace):
    release = namespace.install(QUICK_HEAD, {"operator": {"replicas": 2}}, flags=["--no-hooks"])
    # As its container's first process, the operator could not be killed from inside.
    shared = json.dumps({"spec": {"template": {"spec": {"shareProcessNamespace": True}}}})
    namespace.kubectl("patch", "deployment/demo-ray-operator", "-p", shared)
    namespace.kubectl("rollout", "status", "deployment/demo-ray-operator", "--timeout=4m")
    cluster = release.cluster.wait_ready()

    def leader():
        lease = namespace.get("leases", "rayhelm-operator")
        pod = lease and namespace.get("pods", lease["spec"]["holderIdentity"].partition("/")[2])
        return pod and pod["spec"].get("shareProcessNamespace") and name_of(pod)

    def made():
        return len(namespace.history.created(role="worker"))

    first = wait_until(leader, "a leader")
    command = ["kubectl", "-n", namespace.name, "exec", "-i", first, "--"]
    with subprocess.Popen(
        [*command, *signal_command("SIGKILL", "rayhelm")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as killer:
        assert killer.stdout.readline() == "found\n"
        types = [{**PENDING, "minWorkers": WORKERS, "maxWorkers": WORKERS}]
        patch = json.dumps({"spec": {"podTypes": types}})
        namespace.kubectl("patch", "rayclusters.cluster.ray.io/demo", "--type=merge", "-p", patch)
        wait_until(made, "the first pod", interval=0.005)
        killer.stdin.write("now\n")
    wait_observed(cluster)
    wait_until(lambda: cluster.status()["workers"]["starting"] == WORKERS, "all pods")
    assert namespace.get("pods", first)["status"]["containerStatuses"][0]["restartCount"] == 1
    assert made() == WORKERS

    second = wait_until(leader, "a leader")
    namespace.kubectl("delete", "pod", second, "--wait=false")
    wait_until(lambda: leader() not in (None, second), "a takeover")
    patch_spec(cluster, podTypes=[{**PENDING, "minWorkers": WORKERS + 1}])
    wait_until(lambda: cluster.status()["workers"]["starting"] == WORKERS + 1, "one more")
    assert made() == WORKERS + 1
    assert len(namespace.history.created(role="head")) == 1


def test_a_busy_cluster_runs_on_when_its_token_changes_while_the_operator_is_down(namespace):
    cluster = namespace.install(QUICK_HEAD, flags=["--no-hooks"]).cluster.wait_ready()
    head = name_of(cluster.head())
    wait_until(lambda: namespace.get("secrets", f"{head}-token"), "the copy of the head's token")

    def scale_operator(replicas):
        namespace.kubectl("scale", "deployment/demo-ray-operator", f"--replicas={replicas}")
        selector = "app.kubernetes.io/component=operator"
        wait_until(
            lambda: len(namespace.names("pods", selector)) == replicas, "the operator's pods"
        )

    with cluster.start(
        "print('connected'); input(); result = ray.nodes()[0]['Alive']", in_head=True
    ) as driver:
        driver.wait_for("connected")
        scale_operator(0)
        namespace.kubectl(
            "patch", "secret/demo-ray-token", "-p", '{"stringData": {"token": "a-new-one"}}'
        )
        scale_operator(1)

        cluster.wait_told("TokenChanged", "runs on")
        wait_until(lambda: "1 running job(s)" in cluster.screen(), "the status to name the job")
        assert "no worker is added" in cluster.condition("UpToDate")["message"]
        driver.resume()
        assert (driver.result(), name_of(cluster.head())) == (True, head)

    wait_until(lambda: cluster.head() and name_of(cluster.head()) != head, "a new head")
    new = name_of(cluster.wait_ready().head())
    assert namespace.exec(new, "printenv", "RAY_AUTH_TOKEN").stdout == "a-new-one\n"
    wait_until(lambda: not namespace.get("secrets", f"{head}-token"), "the old copy to go")
