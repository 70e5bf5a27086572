"""A head that dies is replaced, and new work runs with no help."""

import pytest

from support.pods import name_of
from support.shell import wait_until

# State that piles up in the GCS is how heads really run out of memory. 4 GB is past the limit.
FILL_THE_GCS = """
from ray.experimental.internal_kv import _internal_kv_put
for number in range(200):
    _internal_kv_put(f"ballast-{number}", b"x" * 20_000_000)
"""


@pytest.fixture(scope="module")
def shared(module_namespace):
    values = {"podTypes": {"rayHeadType": {"memory": "1536Mi", "rayResources": {"CPU": 0}}}}
    return module_namespace.install(values).cluster


@pytest.fixture
def cluster(shared):
    return shared.wait_ready()


def check_recovery(cluster, old_head):
    wait_until(lambda: name_of(cluster.head() or old_head) != name_of(old_head), "a new head")
    cluster.wait_ready()

    value, host = cluster.run(
        "result = ray.get(ray.remote(lambda n: (n * 3, socket.gethostname())).remote(14))"
    )

    assert value == 42
    assert host in map(name_of, cluster.workers())
    assert cluster.namespace.history.most_at_once(role="head") == 1


def test_a_head_killed_for_memory_is_replaced(cluster):
    head = cluster.head()

    with cluster.start(FILL_THE_GCS, in_head=True) as script:
        assert script.wait() != 0

    check_recovery(cluster, head)
    (dead,) = [x for x in cluster.namespace.history.created() if name_of(x) == name_of(head)]
    assert dead["status"]["containerStatuses"][0]["state"]["terminated"]["reason"] == "OOMKilled"
    failure = cluster.status()["head"]["lastFailure"]
    assert (failure["pod"], failure["reason"]) == (name_of(head), "OOMKilled")


def test_a_deleted_head_is_replaced(cluster):
    head = cluster.head()

    cluster.namespace.kubectl("delete", "pod", name_of(head), "--wait=false")

    check_recovery(cluster, head)
