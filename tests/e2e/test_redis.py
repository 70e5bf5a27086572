"""With the user's Redis, workers and detached actors outlive the head."""

from support.faults import QUICK_HEAD, wait_joined, wait_new_head
from support.images import image
from support.pods import name_of

PASSWORD = "p@ss 'word' $HOME"
COUNT = """
@ray.remote(num_cpus=1)
class Counter:
    total = 0

    def add(self):
        self.total += 1
        return self.total

options = dict(name="counter", namespace="test", lifetime="detached", get_if_exists=True)
result = ray.get(Counter.options(**options).remote().add.remote())
"""
ACTORS = "result = ray.util.list_named_actors(all_namespaces=True)"


def test_state_outlives_a_head_but_not_its_cluster(namespace):
    server = ["redis-server", "--save", "", "--requirepass", PASSWORD]
    address = namespace.start_pod("redis", image("redis"), server)["status"]["podIP"]
    namespace.kubectl("create", "secret", "generic", "redis", f"--from-literal=password={PASSWORD}")
    redis = {"address": f"{address}:6379", "passwordSecret": {"name": "redis"}}
    release = namespace.install(
        QUICK_HEAD, {"faultTolerance": {"redis": redis}}, flags=["--no-hooks"]
    )
    cluster = release.cluster.wait_ready()
    assert cluster.run(COUNT, in_head=True) == 1
    head, (worker,) = cluster.head(), wait_joined(cluster, 1)

    namespace.kubectl("delete", "pod", name_of(head), "--wait=false")
    wait_new_head(cluster, head)
    cluster.wait_ready()

    assert cluster.run(COUNT, in_head=True) == 2
    assert [name_of(pod) for pod in namespace.history.created(role="worker")] == [name_of(worker)]

    old = namespace.get("rayclusters", "demo")
    namespace.kubectl("delete", "rayclusters.cluster.ray.io/demo", "--cascade=foreground")
    namespace.apply({**old, "metadata": {"name": "demo"}, "status": None})
    assert cluster.wait_ready().run(ACTORS, in_head=True) == []

    # The manual tells how to find what a deleted cluster left in Redis.
    scan = ["redis-cli", "--pass", PASSWORD, "--scan", "--pattern", f"*{old['metadata']['uid']}*"]
    assert namespace.exec("redis", *scan).stdout.split()
