"""A release of chart 0.2.0 upgrades to the work tree and rolls back, and no Ray pod restarts."""

import json

from rayhelm.api import labels
from rayhelm_ci import released
from support.faults import COUNT, wait_joined
from support.pods import is_leaving, name_of
from support.release import Release, small_values
from support.shell import wait_until

VALUES = {
    "podDefaults": {"podConfig": {"metadata": {"labels": {"team": "a"}}}},
    "podTypes": {"worker": {"minWorkers": 1}},
}


def test_the_pods_and_an_actor_live_through_an_upgrade_and_a_rollback(namespace, tmp_path):
    old = Release(namespace, "demo", chart=released.unpack("0.2.0", tmp_path) / "charts/rayhelm")
    old.install(VALUES, flags=["--skip-crds", "--no-hooks"])
    cluster = namespace.cluster("demo")
    wait_joined(cluster.wait_ready(), 1)
    pods = [name_of(pod) for pod in namespace.history.created()]
    assert cluster.run(COUNT, in_head=True) == 1

    def check_it_serves(shift):
        """A label that reaches the pods shows that the operator which is left has judged them."""

        def is_alone():
            operators = namespace.list("pods", "app.kubernetes.io/component=operator")
            return len(operators) == 1 and not is_leaving(operators[0])

        wait_until(is_alone, "one operator")
        patch = {"spec": {"podDefaults": {"labels": {"shift": shift}}}}
        namespace.kubectl(
            "patch",
            "rayclusters.cluster.ray.io",
            "demo",
            "--type=merge",
            "--field-manager=helm",
            "-p",
            json.dumps(patch),
        )
        wait_until(lambda: len(namespace.names("pods", f"shift={shift}")) == 2, "the new label")
        assert cluster.condition("UpToDate")["status"] == "True"

    Release(namespace, "demo").upgrade(small_values(), VALUES, flags=["--wait"])
    check_it_serves("new")

    stamped = namespace.list("pods", "team=a")
    assert [labels.RESTAMPED_HASH in pod["metadata"]["annotations"] for pod in stamped] == [
        True
    ] * 2
    assert cluster.run(COUNT, in_head=True) == 2

    old.helm("rollback", "demo", "1", "--no-hooks", "--wait")
    check_it_serves("old")

    assert cluster.run(COUNT, in_head=True) == 3
    assert [name_of(pod) for pod in namespace.history.created()] == pods
