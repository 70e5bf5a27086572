"""A head's supervisor with a store. The disk is a folder, and Ray a STAND-IN."""

import fcntl

import pytest

from rayhelm.state.faults import end_fault

FATAL = "[2027-01-04 10:00:00,000 C 7 7] (gcs_server) rocksdb_store_client.cc:9: Check failed:"
START = "ray start --head --include-dashboard=false"


@pytest.fixture
def disk(pod):
    (disk := pod.home / "demo-ray-gcs").mkdir()
    pod.environment["RAY_gcs_storage_path"] = f"{disk}/sessions/new"
    return disk


def start(pod):
    return pod.start(head=True, start=[START], mains=("main", "gcs_store"), agent_http_port=None)


def fault_of(pod):
    return end_fault({}, {"exitCode": pod.exit_code(), "message": "\n".join(pod.lines)})


def test_it_touches_nothing_until_the_last_head_has_let_go_and_then_keeps_one_store(pod, disk):
    old, own = (pod.write(f"{disk}/sessions/{name}/CURRENT", "") for name in ("old", "new"))
    with (disk / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        start(pod).wait_for("waiting for the last head")
        assert old.exists()
        assert not pod.find("gcs_server")

    pod.wait(lambda: pod.find("raylet"))
    assert (old.parent.exists(), own.exists()) == (False, True)
    with (disk / "lock").open() as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize(
    ("error", "reason", "words"),
    [
        ("IO error: No space left on device: 7.log", "StoreFull", "faultTolerance.volume.size"),
        ("Corruption: block checksum mismatch", "StoreDamaged", "block checksum mismatch"),
        ("IO error: 7.log: Permission denied", "StoreUnusable", "Let the head's user write"),
    ],
)
def test_the_end_of_the_gcs_is_explained_with_a_way_back(pod, disk, error, reason, words):
    start(pod).wait((pod.home / "started").exists)

    pod.write("own-temp-dir/logs/gcs_server.out", f"{FATAL} RocksDB Put failed: {error}\n")
    pod.find("gcs_server").kill()

    fault = fault_of(pod)
    assert fault.reason == reason
    assert words in fault.message
    assert "kubectl delete pvc demo-ray-gcs" in fault.message


def test_a_store_that_has_forgotten_its_cluster_is_damaged(pod, disk):
    pod.write(f"{disk}/sessions/new/cluster-id", "another")
    assert fault_of(start(pod)).reason == "StoreDamaged"
