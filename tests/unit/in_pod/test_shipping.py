"""The supervisor, and the real program of `storage` beside it."""

import json

import pytest

from rayhelm.in_pod.storage.layout import SETTINGS_VARIABLE, Settings
from rayhelm.manifests.storage import storage_program

LOG, STORED = "own-temp-dir/logs/job-driver-a.log", "claim/team/demo/s1/job-a/pod.000000.log"
SHIPPER = "RAYHELM_STORAGE_CODE'))"


@pytest.fixture
def worker(pod):
    settings = Settings(f"{pod.home}/claim", "team", "demo", "s1")
    pod.environment[SETTINGS_VARIABLE] = json.dumps(settings._asdict())
    pod.environment["RAY_CLOUD_INSTANCE_ID"] = "pod"
    pod.write(LOG, "first\n")
    pod.start(storage_program=storage_program()).wait((pod.home / STORED).exists)
    return pod


@pytest.mark.parametrize("how", ["deleted", "crashed"])
def test_a_pod_that_ends_ships_its_last_lines(worker, how):
    worker.write(LOG, "first\nlast\n")
    if how == "deleted":
        worker.gcs.close()
        worker.supervisor.terminate()
    else:
        worker.find("/raylet").kill()
    assert worker.exit_code() == (how == "crashed")
    assert (worker.home / STORED).read_text() == "first\nlast\n"


def test_a_shipper_that_is_killed_comes_back_and_the_pod_lives(worker):
    worker.find(SHIPPER).kill()
    worker.write(LOG, "first\nlater\n")
    worker.wait(lambda: "later" in (worker.home / STORED).read_text())
    assert worker.is_running
