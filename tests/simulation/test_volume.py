"""The claim of `faultTolerance.volume`. That no two heads have it open is a rule of every test."""

import math

import pytest

from rayhelm.api import labels
from rayhelm.api.model import GcsVolume
from rayhelm.manifests.gcs_volume import size_request
from rayhelm.operator.shared.activity import REST_SECONDS
from simulation.api_server import CLAIMS
from simulation.process import Fate
from simulation.volumes import size_of

CPU = {"name": "cpu", "minWorkers": 1}
VOLUME, AT_ONCE = {"volume": {}}, {"deadlineMinutes": 0}
NO_RIGHT = (
    'persistentvolumeclaims is forbidden: User "operator" cannot get resource '
    '"persistentvolumeclaims" in API group "" in the namespace "team"'
)


def with_an_actor(world, tolerance=VOLUME, **spec):
    cluster = world.running_cluster(CPU, faultTolerance=tolerance, **spec)
    cluster.submit(is_detached=True, seconds=math.inf)
    return cluster.wait_for_tasks(1)


def wait_reason(cluster, reason):
    def ready():
        found = cluster.status.condition("Ready")
        return found and found.reason == reason and found

    return cluster.world.until(ready, 200)


def withdraw_the_rights(world):
    refusal = Fate(status=403, message=NO_RIGHT)
    world.rules.append(lambda call: refusal if call.plural == CLAIMS else None)


def test_workers_and_detached_actors_outlive_the_head(world):
    cluster = with_an_actor(world)

    world.kubelet.end(cluster.head)

    assert len(cluster.wait_running().running()) == len(cluster.made()) == 1
    assert cluster.head.spec["securityContext"]["fsGroup"] == 100


def test_a_head_that_is_cut_off_has_stopped_before_the_next_opens_the_claim(world):
    world.kubelet.add_machines(3)
    cluster = with_an_actor(world)
    old = cluster.head

    old.machine.cut_off()

    world.until(lambda: cluster.session and cluster.head is not old, 200)
    assert old.is_fenced
    assert len(cluster.running()) == 1


def test_a_head_that_was_never_ready_on_a_silent_kubelet_is_ended_before_the_next(world):
    world.kubelet.add_machines(3)
    world.start_operator()
    cluster = world.add_cluster(image="ray:1", faultTolerance=VOLUME)
    old = world.until(lambda: cluster.head and cluster.head.is_running and cluster.head, step=0.05)
    old.machine.silence_kubelet()
    world.run(20)

    cluster.delete_pod(old)

    world.until(lambda: cluster.session, 200)
    assert old.has_stopped


def test_a_full_store_waits_for_a_larger_claim_and_then_not_for_its_back_off(world):
    cluster = with_an_actor(world)
    world.volumes.disk_of(world.volumes.claim_of(cluster)).full_at = "10Gi"
    world.kubelet.end(cluster.head)
    world.run(300)
    assert wait_reason(cluster, "StoreFull")

    cluster.edit(faultTolerance={"volume": {"size": "20Gi"}})

    assert len(cluster.wait_running(20).running()) == len(cluster.made()) == 1


def test_a_damaged_store_stays_until_its_claim_is_deleted(world):
    cluster = with_an_actor(world)
    claim, (worker,) = world.volumes.claim_of(cluster), cluster.workers()
    world.volumes.disk_of(claim).is_damaged = True
    world.kubelet.end(cluster.head)
    world.run(300)
    assert wait_reason(cluster, "StoreDamaged")
    assert (world.volumes.claim_of(cluster), cluster.workers()) == (claim, [worker])

    world.volumes.give_up(cluster)

    assert cluster.wait_running(20).running() == []
    assert not worker.is_live


@pytest.mark.parametrize(("kind", "reason"), [("fast", "ClaimGrown"), ("fixed", "ClaimRefused")])
def test_a_new_size_restarts_nothing(world, kind, reason):
    cluster = with_an_actor(world, {"volume": {"storageClassName": kind}}, upgrade=AT_ONCE)
    pods = cluster.pods

    cluster.edit(faultTolerance={"volume": {"storageClassName": kind, "size": "20Gi"}})
    world.run(60)

    assert (cluster.pods, len(cluster.events(reason))) == (pods, 1)
    assert size_of(world.volumes.claim_of(cluster)) == ("20Gi" if kind == "fast" else "10Gi")


def test_the_claim_outlasts_its_key_only_as_long_as_its_head(world):
    cluster = with_an_actor(world)
    claim = world.volumes.claim_of(cluster)
    cluster.edit(faultTolerance=None)
    world.run(200)
    assert world.volumes.claim_of(cluster) == claim

    cluster.end_work()

    world.until(lambda: not world.api.list(CLAIMS), 120)


def test_a_sleeping_cluster_keeps_its_claim_until_the_key_goes(world):
    cluster = world.running_cluster(faultTolerance=VOLUME, sleepAfterMinutes=0.1)
    world.until(lambda: cluster.status.phase == "Sleeping" and not cluster.head, REST_SECONDS + 90)
    assert world.volumes.claim_of(cluster)

    cluster.edit(faultTolerance=None)
    world.restart_operator()

    world.until(lambda: not world.api.list(CLAIMS))


def test_a_claim_that_can_no_longer_be_deleted_is_named(world):
    cluster = world.running_cluster(faultTolerance=VOLUME)
    withdraw_the_rights(world)

    cluster.edit(faultTolerance=None)

    world.run(400)

    (told,) = cluster.events("ClaimRefused")
    assert "demo-ray-gcs is still there" in told
    assert cluster.wait_running().head.claim is None


def test_an_operator_without_the_rights_says_so_and_keeps_a_running_head(world):
    running = world.running_cluster(CPU)
    withdraw_the_rights(world)
    head, new = running.head, world.add_cluster("new", image="ray:1", faultTolerance=VOLUME)

    running.edit(faultTolerance=VOLUME)
    world.run(60)

    assert "operator.volumeClaims" in wait_reason(new, "ClaimRefused").message
    assert (running.head, new.pods) == (head, [])
    assert "persistentvolumeclaims" in running.status.outdated[0].waiting_for


def test_somebody_elses_claim_is_neither_used_nor_deleted(world):
    metadata = {"namespace": "team", "name": labels.gcs_claim_name("demo")}
    theirs = world.api.create(CLAIMS, {"metadata": metadata, "spec": size_request(GcsVolume())})
    world.start_operator()
    cluster = world.add_cluster(image="ray:1", faultTolerance=VOLUME)
    assert "kubectl delete pvc demo-ray-gcs" in wait_reason(cluster, "ClaimTaken").message

    cluster.edit(faultTolerance=None)

    assert world.volumes.claim_of(cluster.wait_running()) == theirs


def test_a_platform_that_refuses_our_group_gets_a_head_without(world):
    def as_openshift(call):
        if call.verb == "create" and "fsGroup" in str(call.body):
            return Fate(status=403, message=".spec.securityContext.fsGroup: Invalid value")
        return None

    world.rules.append(as_openshift)

    assert "affinity" in world.running_cluster(faultTolerance=VOLUME).head.spec
