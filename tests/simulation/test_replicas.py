"""Replicas of an operator for all namespaces share them, on few writes."""

from collections import Counter

import pytest

from rayhelm.operator.cluster.controller import Periods
from simulation.process import REPLICAS_LEASE, Fate
from simulation.world import World

SPEC = {"image": "ray:1", "podTypes": [{"name": "small", "maxWorkers": 1}]}
# It is not valid, so the stand-ins have nothing to run.
INERT = {"headPodType": "nothing"}
# Enough that their Leases are renewed less often than a tenant's.
MANY = 40


def platform(world, namespaces=MANY, replicas=2, spec=SPEC):
    operators = [world.start_operator(f"replica-{n}", shares=True) for n in range(replicas)]
    world.run(2)
    clusters = [world.add_cluster(namespace=f"n{each}", **spec) for each in range(namespaces)]
    world.until(lambda: sum(each.controller.served for each in operators) == namespaces)
    return operators, clusters


def serves_all(operator, clusters):
    return operator.controller.served == len(clusters)


def test_a_thousand_namespaces_are_halved_and_take_under_ten_writes_a_second():
    with World(periods=Periods(usual=500)) as world:
        operators, _ = platform(world, 1000, spec=INERT)
        world.run(120)
        calls = Counter()
        world.rules.append(lambda call: calls.update([call.verb]))
        world.run(230)

        assert all(450 < each.controller.served < 550 for each in operators)
        assert 8 * 230 < calls["update"] == calls.total() - calls["get"] < 10 * 230
        assert calls["get"] < 5 * 230


@pytest.mark.parametrize(("end", "seconds"), [("crash", 12), ("stop", 2)])
def test_the_share_of_a_replica_that_ends_is_served_again(world, end, seconds):
    (first, second), clusters = platform(world)
    world.run(30)

    getattr(first, end)()

    world.until(lambda: serves_all(second, clusters), seconds)


def test_a_new_replica_takes_its_share_and_no_other_moves(world):
    _, clusters = platform(world)
    before = [world.leader(each.namespace) for each in clusters]

    third = world.start_operator("replica-2", shares=True)
    world.run(4)

    after = [world.leader(each.namespace) for each in clusters]
    moved = [now for now, then in zip(after, before, strict=True) if now != then]
    assert moved == [third.identity] * third.controller.served != []


def test_a_replica_that_was_cut_off_does_not_act_on_its_long_leases(world):
    (first, second), clusters = platform(world, 64)
    for cluster in clusters:
        cluster.wait_running()
    world.run(20)
    # Its watches and its other calls still work, so it sees every reason to act.
    world.rules.append(
        lambda call: Fate(status=0) if (call.process, call.plural) == (first, "leases") else None
    )
    world.until(lambda: serves_all(second, clusters), 12)

    for cluster in clusters:
        cluster.submit()
    world.run(3)
    world.rules.clear()

    world.until(lambda: first.controller.served and all(each.running() for each in clusters))
    assert [len(each.made()) for each in clusters] == [1] * 64


def test_a_slow_write_of_a_replica_that_is_struck_off_cannot_land_afterwards(world):
    (first, second), clusters = platform(world)
    cluster = next(x for x in clusters if world.leader(x.namespace) == first.identity)
    cluster.wait_running()
    fates = {"leases": Fate(status=0), "pods": Fate(seconds=6.9)}
    # Just after its last beat, so that it still acts for almost seven seconds.
    world.until(lambda: first.replica.membership.seconds_left > 9.9, step=0.01)
    world.rules.append(lambda call: fates.get(call.plural) if call.process is first else None)
    world.run(6)

    cluster.submit()

    world.until(lambda: serves_all(second, clusters), 7)
    world.run(10)
    assert len(cluster.wait_for_tasks(1).made()) == 1


def test_an_outage_of_the_api_server_moves_no_namespace(world):
    operators, clusters = platform(world)
    holders = set()
    world.rules.append(
        lambda call: holders.update([(call.namespace, call.process)] * (call.verb == "update"))
    )

    for each, seconds in zip(operators, (12, 14), strict=True):
        each.cut(seconds)
    world.run(40)

    assert len(holders) == len(clusters) + len(operators)
    assert sum(each.controller.served for each in operators) == len(clusters)


def test_a_replica_that_cannot_list_leaves_its_share_and_fails_its_probe(world):
    (first, second), clusters = platform(world, 6)
    first.may_not_list.add("pods")
    next(each for each in first.watches if each.plural == "pods").drop(1)

    world.until(lambda: serves_all(second, clusters), 25)

    assert first.heartbeat.trouble() == "it cannot list what it needs"


def test_without_the_right_to_its_lease_a_replica_fails_its_probe(world):
    world.rules.append(lambda call: Fate(status=403) if call.name == REPLICAS_LEASE[1] else None)
    replica = world.start_operator(shares=True)

    trouble = world.until(replica.heartbeat.trouble, 35)

    assert trouble == "it may not use the Lease of its replicas"


def test_a_new_install_takes_what_the_last_one_left_before_that_expires(world):
    world.periods = Periods(usual=500)
    (old,), clusters = platform(world, 400, 1, INERT)
    world.run(60)
    old.crash()
    world.api.delete("leases", *REPLICAS_LEASE)

    new = world.start_operator("another", shares=True)

    world.run(44)
    assert new.controller.served == 0
    world.until(lambda: serves_all(new, clusters), 6)
