"""Two releases share a namespace, and each takes just its own things with it when it goes."""

from collections import Counter

from rayhelm.api import labels
from support.pods import name_of, type_of
from support.shell import wait_until

VALUES = {
    "podTypes": {
        "steady": {"minWorkers": 1, "maxWorkers": 1},
        "stuck": {"minWorkers": 1, "maxWorkers": 1, "nodeSelector": {"no-such-node": "true"}},
    }
}
HOST_OF_A_TASK = "result = ray.get(ray.remote(lambda: socket.gethostname()).remote())"
KINDS = ["rayclusters", "deployments", "jobs", "pods", "services", "secrets", "serviceaccounts"]
KINDS += ["roles", "rolebindings", "leases", "configmaps"]


def own_service(cluster):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": f"my-way-to-{cluster}", "labels": {labels.CLUSTER: cluster}},
        "spec": {"selector": {labels.COMPONENT: f"{cluster}-ray-head"}, "ports": [{"port": 10001}]},
    }


def contents(namespace):
    return {f"{kind}/{name}" for kind in KINDS for name in namespace.names(kind)}


def test_both_work_no_pod_is_made_twice_and_uninstall_leaves_only_the_owners_things(namespace):
    namespace.apply(own_service("red"), own_service("blue"))
    wait_until(lambda: namespace.names("configmaps"), "the namespace's own ConfigMap")
    owners_things = contents(namespace)
    red = namespace.install(VALUES, name="red", helm="helm")
    blue = namespace.install(VALUES, name="blue", helm="helm3")
    namespace.kubectl("wait", "deployments", "--all", "--for=condition=Available", "--timeout=4m")

    for cluster in (red.cluster, blue.cluster):
        (worker,) = cluster.wait_ready().wait_workers(1, "steady")
        assert cluster.run(HOST_OF_A_TASK, in_head=True) == name_of(worker)
        assert [pod["status"]["phase"] for pod in cluster.workers("stuck")] == ["Pending"]
    for name in ("red", "blue"):
        made = Counter(map(type_of, namespace.history.created(name)))
        assert made == {"rayHeadType": 1, "steady": 1, "stuck": 1}

    # The release whose operator serves both goes first, so the other's must take over.
    holder = namespace.get("leases", labels.OPERATOR_LEASE)["metadata"]["labels"][labels.RELEASE]
    first, second = (red, blue) if holder == "red" else (blue, red)
    before = {name_of(pod) for pod in second.cluster.pods()}
    first.uninstall()
    wait_until(
        lambda: not [name for name in contents(namespace) if f"/{first.name}-" in name],
        f"all of {first.name} to go",
    )
    assert {name_of(pod) for pod in second.cluster.pods()} == before
    second.upgrade({"podTypes": {"steady": {"minWorkers": 2, "maxWorkers": 2}}})
    second.cluster.wait_workers(2, "steady")
    assert len(namespace.history.created(second.name)) == 4

    second.uninstall()
    wait_until(lambda: contents(namespace) == owners_things, "only the owner's things to be left")
