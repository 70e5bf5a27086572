"""With `storage`, whole logs and large folders outlive the head and the cluster."""

import hashlib
import random
import re
from contextlib import nullcontext

import pytest

from rayhelm.api import labels
from rayhelm.api.run import RunStatus
from support import storage
from support.faults import patch_spec, send_signal
from support.images import image
from support.jobs import rayhelm
from support.pods import name_of
from support.shell import run, wait_until

DATA = random.Random(0).randbytes(3 * 2**20)
LINES = "".join(f"line {number}\n" for number in range(100_000))
# Ray is told to forward nothing, so the worker's words can come only from its own files.
SCRIPT = """
import ctypes, hashlib, json, os, time, ray
print("".join(f"line {number}\\n" for number in range(100_000)), end="")
print("data", hashlib.sha256(open("app/data", "rb").read()).hexdigest(), flush=True)
if json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"])["metadata"]["rayhelm/attempt"] == "1":
    time.sleep(600)

@ray.remote(max_retries=0)
def crash():
    print("my last", "words")
    ctypes.string_at(0)

ray.init(log_to_driver=False)
try:
    ray.get(crash.remote())
except ray.exceptions.WorkerCrashedError:
    print("the end")
"""


def start_run(namespace, folder, script, *flags):
    """With a folder that no Secret holds. Returns what the command says."""
    (folder / "app").mkdir()
    (folder / "app/main.py").write_text(script)
    (folder / "app/data").write_bytes(DATA)
    options = ("--name=train", "--detach", "--working-dir", folder, *flags)
    return run(*rayhelm(namespace, "run", *options, "--", "python", "-u", "app/main.py")).stderr


def status_of(namespace):
    return RunStatus.model_validate(namespace.get("rayruns", "train").get("status", {}))


def logs_of(namespace, name="train"):
    return run(*rayhelm(namespace, "logs", name))


@pytest.mark.parametrize(
    ("kind", "ray"),
    [
        ("bucket", "ray"),
        pytest.param("claim", "ray", marks=pytest.mark.long),
        pytest.param("claim", "ray-old", marks=pytest.mark.long),
    ],
)
def test_logs_and_a_large_folder_outlive_the_head_and_the_cluster(namespace, tmp_path, kind, ray):
    place = storage.claim(namespace) if kind == "claim" else nullcontext(storage.bucket(namespace))
    with place as values:
        release = namespace.install(values, {"image": image(ray)}, flags=["--no-hooks"])
        cluster = release.cluster.wait_ready()
        assert "cannot" not in start_run(namespace, tmp_path, SCRIPT, "--retries=1")
        printed = f"{LINES}data {hashlib.sha256(DATA).hexdigest()}\n"
        wait_until(lambda: "data " in (status_of(namespace).log or ""), "the first attempt's log")
        assert printed in logs_of(namespace).stdout

        # The shipper first, so that it has no last round.
        head = cluster.head()
        send_signal(namespace, head, "SIGKILL", "import os; exec(")
        send_signal(namespace, head, "SIGKILL", "gcs_server")
        wait_until(lambda: status_of(namespace).is_final, "the run's end")
        assert status_of(namespace).state == "Succeeded"
        patch_spec(cluster, sleepAfterMinutes=0.02, idleTimeoutMinutes=0)
        wait_until(lambda: not cluster.pods(labels.HEAD), "the cluster to sleep")

        logs = logs_of(namespace)
        entrypoints, _, workers = logs.stdout.partition("the end\n")
        assert entrypoints.count(printed) == 2 and "my last words" not in entrypoints
        assert "from the run's record" not in logs.stderr
        assert "my last words" in workers and "Segmentation fault" in workers
        assert len(namespace.history.created(role="head")) == 2, "Reading wakes nothing."

        namespace.kubectl("delete", "rayclusters.cluster.ray.io/demo")
        assert logs_of(namespace).stdout == logs.stdout
        assert namespace.names("jobs") == []
        wait_until(lambda: not namespace.list("pods", "job-name"), "the readers to go")


@pytest.mark.long
def test_a_deleted_worker_ships_the_log_of_a_job_that_ray_was_sent(namespace):
    script = """import ray, time
@ray.remote(num_cpus=0.5)
def work():
    print("still", "working")
    open("/tmp/began", "w")
    time.sleep(600)
ray.init(log_to_driver=False)
print("on a", "worker")
ray.get(work.remote())"""
    short_grace = {"podDefaults": {"podConfig": {"spec": {"terminationGracePeriodSeconds": 5}}}}
    release = namespace.install(storage.bucket(namespace), short_grace, flags=["--no-hooks"])
    cluster = release.cluster.wait_ready()
    submit = ("ray", "job", "submit", "--no-wait", "--entrypoint-num-cpus=0.5")
    namespace.exec(name_of(cluster.head()), *submit, "--", "python", "-c", script)
    worker = name_of(cluster.wait_workers(1)[0])
    wait_until(lambda: namespace.exec(worker, "ls", "/tmp/began", check=False).stdout, "the task")

    namespace.kubectl("delete", "pod", worker)

    log = logs_of(namespace, *namespace.names("rayruns")).stdout
    note = f"of pod {worker} was at work when its pod was ending. Its last output:\nstill working\n"
    assert "on a worker" in log and note in log


@pytest.mark.long
def test_wrong_credentials_are_told_once_and_end_nothing(namespace, tmp_path):
    wrong = {"podDefaults": {"env": {"AWS_SECRET_ACCESS_KEY": "wrong-key"}}}
    release = namespace.install(storage.bucket(namespace), wrong, flags=["--no-hooks"])
    head = name_of(release.cluster.wait_ready().head())
    script = "import time\nfor step in range(5): print('step', step); time.sleep(1)"

    said = start_run(namespace, tmp_path, script)

    assert re.search("cannot be stored.*SignatureDoesNotMatch.*cannot survive", said, re.DOTALL)
    wait_until(lambda: status_of(namespace).state == "Succeeded", "the run's end")
    shown = logs_of(namespace)
    for log in (shown.stdout, namespace.logs(head)):
        (line,) = [x for x in log.splitlines() if "cannot be written to the storage" in x]
        assert "s3://team/rayhelm" in line and "SignatureDoesNotMatch" in line
    assert "step 4" in shown.stdout
    assert re.search("The storage cannot be read.*SignatureDoesNotMatch", shown.stderr)
    assert name_of(release.cluster.head()) == head
