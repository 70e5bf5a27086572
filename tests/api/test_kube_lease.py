"""Contenders for a Lease on the real API server. ApiProxy stands in for the network's faults."""

from concurrent.futures import ThreadPoolExecutor

from rayhelm.clients.kube import LEASES, Kube
from rayhelm.clients.kube.lease import Lease
from support.api_proxy import ApiProxy
from support.objects import account, admin, create
from support.shell import wait_until


def contender(namespace, identity, kube=None, seconds=600):
    return Lease(kube or admin(), namespace.name, "lock", identity, {"of": identity}, seconds)


def test_one_of_many_wins_and_hands_over_on_release(namespace):
    rivals = [contender(namespace, f"r{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(Lease.renew, rivals)) == 1
    loser, *_, winner = sorted(rivals, key=lambda lease: lease.held)
    assert not loser.renew()
    assert (
        loser.holder == winner.holder == namespace.get("leases", "lock")["spec"]["holderIdentity"]
    )
    loser.release()
    assert namespace.get("leases", "lock")
    winner.release()
    assert (winner.held, namespace.get("leases", "lock")) == (False, None)
    assert loser.renew()


def test_a_renewal_is_one_write_and_a_restart_takes_it_back(namespace, tmp_path):
    assert contender(namespace, "a").renew()
    with ApiProxy(tmp_path) as proxy:
        restarted = contender(namespace, "a", Kube.connect(kubeconfig=proxy.kubeconfig))
        assert restarted.renew()
        proxy.calls.clear()
        assert restarted.renew()
        assert [call.method for call in proxy.calls] == ["PUT"]


def test_a_holder_that_is_cut_off_stops_before_its_rival_starts(namespace, tmp_path):
    with ApiProxy(tmp_path) as proxy:
        first = contender(namespace, "a", Kube.connect(kubeconfig=proxy.kubeconfig), seconds=3)
        second = contender(namespace, "b")
        wait_until(first.renew, "the first holder")
        proxy.cut()

        def taken_over():
            first.renew()
            second.renew()
            assert not (second.held and first.held)
            return second.held

        wait_until(taken_over, "the second holder", interval=0.05)
        assert first.error.status == 0
        proxy.restore()
        wait_until(lambda: not first.renew() and first.holder == "b", "the news")
    lease = namespace.get("leases", "lock")
    assert (lease["metadata"]["labels"], lease["spec"]["leaseTransitions"]) == ({"of": "b"}, 1)


def test_a_short_fault_does_not_end_the_hold(namespace, tmp_path):
    with ApiProxy(tmp_path) as proxy:
        lease = contender(namespace, "a", Kube.connect(kubeconfig=proxy.kubeconfig))
        assert lease.renew()
        proxy.refuse(1, status=500)
        assert lease.renew()
        assert lease.error.status == 500


def test_a_rival_with_a_slow_clock_keeps_its_lease(namespace):
    long_ago = "2001-01-01T00:00:00.000000Z"
    spec = {"holderIdentity": "a", "leaseDurationSeconds": 600, "renewTime": long_ago}
    create(namespace, LEASES, "lock", spec=spec)
    assert not contender(namespace, "b").renew()


def test_a_deleted_lease_is_made_again_or_lost(namespace):
    first, second = contender(namespace, "a"), contender(namespace, "b")
    assert first.renew()
    admin().delete(LEASES, namespace.name, "lock")
    assert first.renew()
    admin().delete(LEASES, namespace.name, "lock")
    assert second.renew()
    assert not first.renew()


def test_a_missing_right_is_logged_once(namespace, tmp_path, caplog):
    lease = contender(namespace, "a", Kube.connect(kubeconfig=account(namespace, tmp_path)))
    assert not any(lease.renew() for _ in range(3))
    assert caplog.text.count("may not get leases.coordination.k8s.io") == 1
