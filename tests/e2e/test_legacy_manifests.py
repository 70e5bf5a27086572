"""RayCluster manifests written for Ray 1.x's operator run with their own start commands."""

import pytest
import yaml

from rayhelm.api.quantity import parse_quantity
from support.images import image
from support.pods import name_of, type_of
from support.release import CASES
from support.shell import wait_until

WORK = """
value, host = ray.get(ray.remote(lambda n: (n + 1, socket.gethostname())).remote(41))
result = {"value": value, "host": host, "nodes": [node for node in ray.nodes() if node["Alive"]]}
"""


@pytest.fixture
def served(namespace):
    namespace.install({"operatorOnly": True, "namespacedOperator": True}, name="operator")
    return namespace


def fitted(text):
    """Changes image, sizes, placement and storage to suit the local cluster, and nothing else."""
    documents = list(yaml.safe_load_all(text))
    for document in documents:
        document["metadata"].pop("namespace", None)
    for pod_type in documents[0]["spec"]["podTypes"]:
        pod = pod_type["podConfig"]["spec"]
        pod.pop("nodeSelector", None)
        for volume in pod["volumes"]:
            if volume.pop("persistentVolumeClaim", None):
                volume["emptyDir"] = {}
        container = pod["containers"][0]
        container.update(image=image("ray"), imagePullPolicy="IfNotPresent")
        container["resources"]["requests"]["cpu"] = "20m"
        for bound in container["resources"].values():
            # The types keep their order by size.
            bound["memory"] = int(2 * 2**30 + parse_quantity(bound["memory"]) / 50)
    return documents


@pytest.mark.long
def test_five_pod_types_run_a_plain_task_on_the_plain_worker(served):
    served.kubectl("create", "serviceaccount", "ray-staging")
    served.apply(*fitted((CASES / "five-pod-types.raycluster.yaml").read_text()))
    cluster = served.cluster("ray-cluster").wait_ready()

    seen = cluster.run(WORK)

    (worker,) = served.history.created(role="worker")
    assert (seen["value"], seen["host"]) == (42, name_of(worker))
    assert type_of(worker) == "worker-node-cpu"
    # The flag and the redirection are the owner's.
    assert [node["Resources"]["object_store_memory"] for node in seen["nodes"]] == [2**30] * 2
    for pod in cluster.pods():
        assert "Ray runtime started" in served.exec(name_of(pod), "cat", "/tmp/raylogs").stdout


@pytest.mark.parametrize("client_port", [10001, 50051])
def test_setup_commands_case_is_reached_through_its_owners_services(served, client_port):
    text = (CASES / "setup-commands.raycluster.yaml").read_text()
    served.apply(*fitted(text.replace("10001", str(client_port))))
    cluster = served.cluster("prod01").wait_ready()
    workers = [name_of(pod) for pod in cluster.wait_workers(2)]
    cluster.wait_joined(2)
    head = cluster.head()

    seen = cluster.run(WORK, address=f"ray://ray-head:{client_port}")

    assert seen["value"] == 42
    ports = {(node["ObjectManagerPort"], node["NodeManagerPort"]) for node in seen["nodes"]}
    assert ports == {(12345, 12346)}
    ours = served.get("services", "prod01-ray-head")["spec"]["ports"]
    assert [port["targetPort"] for port in ours if port["name"] == "client"] == [client_port]
    wait_until(
        lambda: _addresses(served, "ray-dashboard") == [head["status"]["podIP"]],
        "the owner's dashboard Service to find the head",
    )

    def marks(pod):
        return served.exec(pod, "bash", "-c", "cd /tmp && echo *-setup-ran").stdout.split()

    assert marks(name_of(head)) == ["head-setup-ran"]
    assert [marks(worker) for worker in workers] == [["worker-setup-ran"]] * 2
    assert served.exec(workers[0], "cat", "/tmp/wanted").stdout == "ray[tune]==1.2.0\n"


def _addresses(namespace, service):
    slices = namespace.list("endpointslices", f"kubernetes.io/service-name={service}")
    return [ip for each in slices for point in each["endpoints"] or [] for ip in point["addresses"]]
