"""The chart's NetworkPolicy, where the cluster enforces one."""

import pytest

from rayhelm_ci import cluster as local_cluster
from support.images import image
from support.jobs import SMALL_PODS, Job
from support.namespace import Namespace
from support.shell import wait_until

pytestmark = pytest.mark.long
GCS, DASHBOARD, CLIENT, METRICS = PORTS = 6379, 8265, 10001, 8080
CONNECT = """
import socket, sys
for port in sys.argv[2:]:
    try:
        socket.create_connection((sys.argv[1], int(port)), 2).close()
        print(port)
    except OSError:
        pass
"""
TASK = "python -c 'import ray; ray.get(ray.remote(lambda: 1).remote())'"


@pytest.fixture(autouse=True)
def _enforced():
    if not local_cluster.running().enforces_network_policies():
        pytest.skip("needs `ci/cluster up --kube-router FILE`")


def reached_from(namespace, pod, head):
    done = namespace.exec(pod, "python", "-c", CONNECT, head["status"]["podIP"], *map(str, PORTS))
    return set(map(int, done.stdout.split()))


def test_only_named_peers_get_in_and_all_of_rayhelm_still_works(namespace, machines):
    policy = {
        "enabled": True,
        "clients": [{"podSelector": {"matchLabels": {"team": "ml"}}}],
        "scrapers": [{"podSelector": {"matchLabels": {"app": "prometheus"}}}],
    }
    types = {"rayHeadType": {"rayResources": {"CPU": 0}}, "cpu": {"maxWorkers": 1}}
    values = {"networkPolicy": policy, "podTypes": types, "idleTimeoutMinutes": 0.05}
    release = namespace.install(SMALL_PODS, values, {"jobs": {"once": {"entrypoint": TASK}}})

    assert Job(namespace, "once").result() == ("Complete", 0, "Succeeded", 1)
    release.helm("test", release.name)
    release.cluster.wait_workers(0)
    head = release.cluster.head()
    peers = {
        "client": ({"team": "ml"}, {DASHBOARD, CLIENT}),
        "scraper": ({"app": "prometheus"}, {METRICS}),
        "stranger": ({}, set()),
    }
    for name, (own, ports) in peers.items():
        namespace.start_pod(name, image("ray"), labels=own)
        wait_until(lambda n=name, p=ports: reached_from(namespace, n, head) == p, name, 30)


def test_a_ray_without_a_token_is_closed_to_other_namespaces(namespace, machines):
    cluster = namespace.install({"image": image("ray-old"), "podTypes": {}}).cluster.wait_ready()
    wait_until(lambda: namespace.names("networkpolicies"), "the default policy")
    namespace.start_pod("colleague", image("ray"))

    with Namespace() as other:
        other.start_pod("stranger", image("ray"))
        wait_until(lambda: not reached_from(other, "stranger", cluster.head()), "closed", 30)
    assert {DASHBOARD, CLIENT} <= reached_from(namespace, "colleague", cluster.head())
    assert cluster.run("result = ray.get(ray.remote(lambda: 1).remote())") == 1
