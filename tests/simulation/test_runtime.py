"""What the runtime promises, whatever the controller."""

from prometheus_client import REGISTRY

from simulation.world import World

SPEC = {"image": "ray:1", "podTypes": [{"name": "small", "maxWorkers": 1}]}


def watches_and_threads(namespaces):
    with World() as world:
        clusters = [world.add_cluster(namespace=f"n{each}", **SPEC) for each in range(namespaces)]
        operator = world.start_operator()
        for cluster in clusters:
            cluster.wait_running()
        world.run(4)
        return len(operator.watches), operator.most_threads


def test_watches_and_threads_do_not_grow_with_the_namespaces():
    few, many = watches_and_threads(40), watches_and_threads(120)

    assert few[0] == many[0] == 4
    # The pools' widths, which 40 namespaces already fill.
    assert many[1] <= 8 + 24 + 2


def test_reconciles_are_counted_with_their_errors_and_durations(world):
    def samples():
        names = ("reconciles_total", "reconcile_errors_total", "reconcile_seconds_count")
        of_kind = {"kind": "RayCluster"}
        return [REGISTRY.get_sample_value(f"rayhelm_{name}", of_kind) or 0 for name in names]

    before = samples()
    world.fail("get", "secrets", status=500)
    world.start_operator()
    cluster = world.add_cluster(**SPEC)
    world.run(2.5)
    world.rules.clear()
    cluster.wait_running()

    count, errors, timed = (now - then for now, then in zip(samples(), before, strict=True))
    assert count == timed > errors == 3


def test_steps_that_a_lapsed_lease_refuses_are_not_repeated_without_pause(world):
    cluster = world.running_cluster({"name": "small", "minWorkers": 9, "maxWorkers": 9})
    world.until(lambda: cluster.status.workers.ready == 9)
    world.fail("update", "leases", seconds=20)
    for worker in cluster.workers():
        world.run(2)
        world.kubelet.end(worker)

    world.rules.clear()

    world.until(lambda: len(cluster.made()) == 18 and cluster.status.workers.ready == 9, 120)


def test_the_lease_goes_with_the_last_cluster_even_after_a_lost_call(world):
    cluster = world.running_cluster(*SPEC["podTypes"])
    world.fail("create", "pods", answer=504)
    cluster.submit()
    world.until(cluster.made, step=0.01)

    cluster.delete()

    world.until(lambda: world.leader() is None, 15)
