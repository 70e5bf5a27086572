"""Certificates are renewed once the cluster is idle, and outlive the loss of their Secrets."""

import pytest

from rayhelm.certificates import files_in
from simulation import tls_seeds
from simulation.service import serving
from simulation.tls_seeds import give_authority

CPU = {"name": "cpu", "maxWorkers": 3}
HALF_AN_HOUR = {"days": 1 / 48}
OWN = {"existingSecret": "ours"}


def secret(world, name):
    return files_in(world.api.get("secrets", "team", f"demo-ray-{name}"))


def busy_cluster(world, tls):
    cluster = world.running_cluster(CPU, tls=tls, idleTimeoutMinutes=0.1)
    cluster.submit(1, seconds=9999)
    cluster.wait_for_tasks(1)
    return cluster, cluster.head


def wait_for_a_new_head(world, cluster, old):
    cluster.end_work()
    world.until(lambda: cluster.head not in (None, old) and cluster.session, 120)
    cluster.wait_running()
    assert cluster.head.identity.trusted != old.identity.trusted
    assert (cluster.status.tls.renewal, cluster.status.autoscaler_retries) == (None, 0)


@pytest.mark.parametrize("first", [0, 15])
def test_seeds(first):
    assert len({tls_seeds.play(seed) for seed in range(first, first + 15)}) == 15


@pytest.mark.parametrize("tls", [HALF_AN_HOUR, OWN])
def test_a_renewal_waits_for_work_which_still_gets_workers(world, tls):
    give_authority(world, "team")
    cluster, head = busy_cluster(world, tls)
    give_authority(world, "team")
    world.until(lambda: cluster.status.tls.renewal, 700, step=5)
    world.restart_operator()

    cluster.submit(2, seconds=9999)
    cluster.wait_for_tasks(3)

    assert (cluster.head, [x.pod for x in cluster.status.outdated]) == (head, [head.name])
    wait_for_a_new_head(world, cluster, head)


def test_a_head_that_is_never_idle_is_warned_of_and_then_named_as_the_fault(world):
    cluster, head = busy_cluster(world, {"days": 1 / 480})
    world.until(lambda: cluster.events("CertificatesEnding"), 150, step=5)
    assert cluster.status.phase == "Running"
    world.until(lambda: cluster.status.phase == "Error", 90, step=5)
    assert (cluster.head, cluster.condition("Ready").reason) == (head, "CertificatesEnding")


def test_an_authority_that_ends_as_soon_renews_nothing(world):
    give_authority(world, "team", days=1 / 96)
    cluster = world.running_cluster(CPU, tls=OWN)
    head = cluster.head
    world.until(lambda: cluster.events("CertificatesEnding"), 700, step=5)
    assert cluster.head is head
    assert "Renew your authority" in cluster.events("CertificatesEnding")[0]


@pytest.mark.parametrize("name", ["tls", "authority"])
def test_a_deleted_secret_is_put_back(world, name):
    cluster, head = busy_cluster(world, True)
    before = secret(world, name)
    world.api.delete("secrets", "team", f"demo-ray-{name}")
    world.until(lambda: secret(world, name) == before, 60)
    assert (cluster.head, "ca.key" in secret(world, "tls")) == (head, False)


def test_without_its_authority_a_cluster_works_on_and_gets_a_new_one_when_idle(world):
    cluster, head = busy_cluster(world, True)
    world.api.delete("secrets", "team", "demo-ray-authority")
    world.restart_operator()
    world.until(lambda: cluster.condition("Ready").reason == "SecretMissing", 60)
    cluster.submit(1, seconds=9999)
    world.run(30)
    assert (cluster.head, len(cluster.workers())) == (head, 1)
    wait_for_a_new_head(world, cluster, head)


@pytest.mark.parametrize(
    ("name", "tls", "reason"),
    [("demo-ray-tls", True, "SecretTaken"), ("ours", OWN, "BadAuthority")],
)
def test_a_users_secret_that_is_in_the_way_or_no_authority_is_named_and_kept(
    world, name, tls, reason
):
    theirs = world.api.create(
        "secrets", {"metadata": {"namespace": "team", "name": name}, "data": {}}
    )
    world.start_operator()
    cluster = world.add_cluster(podTypes=[CPU], tls=tls)
    world.until(lambda: cluster.status.phase == "Error", 60)
    assert (cluster.condition("Ready").reason, cluster.pods) == (reason, [])
    assert world.api.get("secrets", "team", name) == theirs


def test_a_service_renews_in_a_new_cluster_and_loses_no_request_and_no_job(world):
    give_authority(world, "team")
    service = serving(world, replicas=2, tls=OWN)
    old, head = service.cluster, service.cluster.head
    old.session.serve.jobs.append(end := world.now + 200)

    give_authority(world, "team")
    world.until(lambda: len(service.clusters) == 2, 60)
    world.until(lambda: not head.is_live, 400, step=1)

    assert world.now > end
    assert service.wait_settled().cluster.head.identity.trusted != head.identity.trusted
    assert service.fewest_replicas >= 2
