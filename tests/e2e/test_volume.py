"""With `faultTolerance.volume`, workers and detached actors outlive the head, with no Redis."""

import pytest

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from rayhelm_ci.disks import HOLDER, disks
from support.faults import COUNT, QUICK_HEAD, send_signal, upgrade, wait_new_head
from support.images import image
from support.namespace import Namespace
from support.pods import name_of
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import wait_until
from support.tenant import RESTRICTED

ANY_UID = {"podConfig": {"spec": {"securityContext": {"runAsUser": 1000680000}}}}
STORES = "/disks/*/sessions/*"
FILL_THE_STORE = """
for number in range(1000):
    ray.experimental.internal_kv._internal_kv_put(f"{number}", os.urandom(2**20))
"""


def with_volume(storage_class, **keys):
    return {"faultTolerance": {"volume": {"storageClassName": storage_class, **keys}}}


def on_the_disks(namespace, script):
    return namespace.exec(HOLDER, "bash", "-c", script).stdout.split()


def kill_head(cluster):
    send_signal(cluster.namespace, head := cluster.head(), "SIGKILL", "gcs_server")
    return head


def wait_stopped_by(cluster, reason):
    """Returns the message."""

    def message():
        ready = cluster.condition("Ready")
        return ready.get("reason") == reason and ready["message"]

    return wait_until(message, f"the reason {reason}")


def test_a_detached_actor_keeps_its_state_through_a_killed_head(crd):
    with Namespace(labels=RESTRICTED) as namespace, disks(namespace.name, image("ray")) as kind:
        values = QUICK_HEAD | {"restricted": True, "podDefaults": ANY_UID}
        release = namespace.install(values, with_volume(kind), flags=["--no-hooks"])
        cluster = release.cluster.wait_ready()
        assert cluster.run(COUNT, in_head=True) == 1

        wait_new_head(cluster, kill_head(cluster))

        assert cluster.wait_ready().run(COUNT, in_head=True) == 2
        assert len(namespace.history.created(role="worker")) == 1
        namespace.kubectl("delete", "rayclusters.cluster.ray.io/demo")
        claim = lambda: namespace.get("persistentvolumeclaims", "demo-ray-gcs")  # noqa: E731
        wait_until(lambda: not claim() or "deletionTimestamp" in claim()["metadata"], "its end")


@pytest.mark.long
def test_a_damaged_store_is_kept_until_it_is_restored_or_its_claim_is_deleted(namespace):
    with disks(namespace.name, image("ray"), count=2) as kind:
        cluster = namespace.install(QUICK_HEAD, with_volume(kind)).cluster.wait_ready()
        assert cluster.run(COUNT, in_head=True) == 1
        (worker,) = cluster.workers()
        each_pointer = f"for file in $(find {STORES} -name CURRENT); do"
        on_the_disks(namespace, f"{each_pointer} cp $file $file.good; printf junk >$file; done")

        kill_head(cluster)

        assert "kubectl delete pvc demo-ray-gcs" in wait_stopped_by(cluster, "StoreDamaged")
        on_the_disks(namespace, f"{each_pointer} mv $file.good $file; done")
        assert cluster.wait_ready().run(COUNT, in_head=True) == 2

        # RocksDB opens this one without a complaint.
        records = f"find {STORES} -type f ! -name cluster-id"
        send_signal(namespace, head := cluster.head(), "SIGSTOP", "gcs_server")
        on_the_disks(namespace, f"{records} -delete")
        kill_head(cluster)
        wait_new_head(cluster, head)
        assert "records are gone" in wait_stopped_by(cluster, "StoreDamaged")
        assert [name_of(worker)] == list(map(name_of, cluster.workers()))

        namespace.kubectl("delete", "pvc", "demo-ray-gcs")
        assert cluster.wait_ready().run(COUNT, in_head=True) == 1
        assert name_of(worker) not in map(name_of, cluster.workers())


@pytest.mark.long
def test_a_full_store_goes_on_once_its_claim_has_grown(namespace):
    small = {"emptyDir": {"medium": "Memory", "sizeLimit": "600Mi"}}
    with disks(namespace.name, image("ray"), source=small) as kind:
        release = namespace.install(QUICK_HEAD, with_volume(kind))
        cluster = release.cluster.wait_ready()
        assert cluster.run(COUNT, in_head=True) == 1
        fill, head = "cat /dev/zero >>/disks/ballast; true", cluster.head()
        on_the_disks(namespace, fill)

        with cluster.start(FILL_THE_STORE, in_head=True):
            cluster.wait_told("StoreFull", name_of(head))

        # The room that RocksDB had reserved lets the next head go on. So take that too.
        assert cluster.wait_ready().run(COUNT, in_head=True) == 2
        send_signal(namespace, cluster.head(), "SIGSTOP", "gcs_server")
        on_the_disks(namespace, f"find {STORES} -type f -exec truncate -s +0 {{}} +; {fill}")
        kill_head(cluster)
        assert "Raise faultTolerance.volume.size" in wait_stopped_by(cluster, "StoreFull")

        upgrade(release, with_volume(kind, size="20Gi"))
        cluster.wait_told("ClaimGrown", "20Gi")
        # What the driver of a real disk would do now.
        on_the_disks(namespace, "rm /disks/ballast")
        assert cluster.wait_ready().run(COUNT, in_head=True) == 3


@pytest.mark.long
def test_an_older_ray_is_named_and_neither_a_store_nor_the_claim_outlives_its_use(namespace):
    with disks(namespace.name, image("ray"), count=2) as kind:
        at_once = {"upgrade": {"deadlineMinutes": 0}}
        release = namespace.install(QUICK_HEAD, at_once, with_volume(kind))
        cluster = release.cluster.wait_ready()
        assert cluster.run(COUNT, in_head=True) == 1

        refused = release.upgrade({"image": image("ray-old")}, check=False)
        assert "faultTolerance.volume needs 2.57" in refused.stderr
        (old,) = namespace.start_pod("old", image("ray-old"))["status"]["containerStatuses"]
        # Its id names no version.
        upgrade(release, {"image": old["imageID"]})
        assert "has Ray 2.10.0" in wait_stopped_by(cluster, "RayTooOld")

        upgrade(release, {"image": image("ray")})
        assert cluster.wait_ready().run(COUNT, in_head=True) == 1
        assert len(on_the_disks(namespace, f"echo {STORES}")) == 1

        upgrade(release, {"faultTolerance": None})
        wait_until(lambda: not namespace.names("persistentvolumeclaims"), "the claim to go")

        upgrade(release, with_volume(kind))
        wait_until(lambda: namespace.names("persistentvolumeclaims"), "another claim")
        namespace.kubectl("delete", "rayclusters.cluster.ray.io/demo", "--cascade=orphan")
        assert "Removed persistentvolumeclaim/demo-ray-gcs" in release.uninstall().stderr


@pytest.mark.long
def test_serve_answers_through_a_killed_head_with_the_same_replicas(namespace):
    namespace.apply(CODE)
    values = {
        "podDefaults": {"podConfig": WITH_CODE, "env": PATIENT_SERVE},
        "podTypes": {
            "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
            "cpu": {"memory": "2Gi", "maxWorkers": 1, "rayResources": {"CPU": 2}},
        },
        "serve": {"config": config()},
    }
    with disks(namespace.name, image("ray")) as kind:
        service = RayService(namespace, namespace.install(values, with_volume(kind)).name)
        cluster = namespace.cluster(service.wait_settled())
        workers = list(map(name_of, cluster.workers()))
        wait_until(lambda: service.in_service() == workers, "the worker alone to serve")
        (load := Load(service)).take()

        wait_new_head(cluster, kill_head(cluster))
        cluster.wait_ready()

        assert service.wait_settled() == cluster.name
        assert list(map(name_of, cluster.workers())) == workers
        assert [each for each in load.take() if each.error] == []
