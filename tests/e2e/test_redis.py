"""With the user's Redis, workers and detached actors outlive the head, and no key its use."""

from rayhelm.api import labels
from support.chart import remains
from support.faults import COUNT, QUICK_HEAD, upgrade, wait_joined, wait_new_head
from support.images import image
from support.pods import name_of
from support.redis_server import RedisServer
from support.shell import wait_until

ACTORS = "result = ray.util.list_named_actors(all_namespaces=True)"


def wait_for_only_the_heads_keys(redis, cluster):
    session = cluster.head()["metadata"]["annotations"][labels.SESSION]

    def sessions():
        return {key.removeprefix("RAY").partition("@")[0] for key in redis.stored() - {"unrelated"}}

    wait_until(lambda: sessions() == {session}, "only the head's keys")


def test_state_outlives_a_head_but_neither_its_image_nor_its_cluster(namespace):
    redis = RedisServer(namespace)
    redis.call("set", "unrelated", "1")
    release = namespace.install(QUICK_HEAD, redis.values(), flags=["--no-hooks"])
    cluster = release.cluster.wait_ready()
    assert cluster.run(COUNT, in_head=True) == 1
    head, (worker,) = cluster.head(), wait_joined(cluster, 1)

    namespace.kubectl("delete", "pod", name_of(head), "--wait=false")
    wait_new_head(cluster, head)
    cluster.wait_ready()

    assert cluster.run(COUNT, in_head=True) == 2
    assert [name_of(pod) for pod in namespace.history.created(role="worker")] == [name_of(worker)]

    for name in ("ray-old", "ray"):
        head = cluster.head()
        upgrade(release, {"image": image(name), "upgrade": {"deadlineMinutes": 0}})
        wait_new_head(cluster, head)
        cluster.wait_ready()
        wait_for_only_the_heads_keys(redis, cluster)
        # Each Ray has a layout of its own.
        assert any("@" in key for key in redis.stored()) == (name == "ray")
        # The change to and from a Ray without tokens is here anyway.
        policies = ["demo-ray-default"] * (name == "ray-old")
        wait_until(lambda p=policies: namespace.names("networkpolicies") == p, f"{policies}")
    assert cluster.run(ACTORS, in_head=True) == []
    assert cluster.run(COUNT, in_head=True) == 1

    old = namespace.get("rayclusters", "demo")
    as_helms = {key: old["metadata"][key] for key in ("name", "labels", "annotations")}
    namespace.kubectl("delete", "rayclusters.cluster.ray.io/demo", "--cascade=foreground")
    namespace.apply({**old, "metadata": as_helms, "status": None})
    assert cluster.wait_ready().run(ACTORS, in_head=True) == []
    wait_for_only_the_heads_keys(redis, cluster)

    assert "Removed the keys of cluster demo from Redis" in release.uninstall().stderr
    assert redis.stored() == {"unrelated"}
    wait_until(lambda: remains(namespace) == ["pods/redis", "secrets/redis"], "nothing else left")
