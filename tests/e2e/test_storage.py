"""With `storage`, whole logs and large folders outlive the head and the cluster."""

import hashlib
import io
import random
import re
from contextlib import nullcontext

import pytest

from rayhelm.api import labels
from rayhelm.api.run import RunStatus
from rayhelm.clients.kube import Kube
from rayhelm.errors import UserError
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import Package
from rayhelm.sdk.head import Head
from rayhelm.sdk.storage import put_folder, show_log
from rayhelm.sdk.target import Target
from support import storage
from support.faults import patch_spec, send_signal
from support.images import image
from support.pods import name_of
from support.shell import wait_until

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


def target_of(namespace):
    return Target(Kube.connect(), namespace.name)


def start_run(namespace, entrypoint, **spec):
    spec |= {"cluster": "demo", "entrypoint": entrypoint}
    run = {"apiVersion": labels.API_VERSION, "kind": "RayRun", "metadata": {"name": "train"}}
    namespace.apply({**run, "spec": spec})


def status_of(namespace, name="train"):
    return RunStatus.model_validate(namespace.get("rayruns", name).get("status", {}))


def logs_of(namespace, name="train"):
    """With the notes between."""
    shown = io.BytesIO()
    show_log(target_of(namespace), namespace.get("rayruns", name), Output(shown, shown))
    return shown.getvalue().decode()


@pytest.mark.parametrize(
    ("kind", "ray"),
    [
        ("bucket", "ray"),
        pytest.param("claim", "ray", marks=pytest.mark.long),
        pytest.param("claim", "ray-old", marks=pytest.mark.long),
    ],
)
def test_logs_and_a_large_folder_outlive_the_head_and_the_cluster(namespace, kind, ray):
    place = storage.claim(namespace) if kind == "claim" else nullcontext(storage.bucket(namespace))
    with place as values:
        release = namespace.install(values, {"image": image(ray)}, flags=["--no-hooks"])
        cluster, target = release.cluster.wait_ready(), target_of(namespace)
        archive = Package.of({"app/main.py": SCRIPT.encode(), "app/data": DATA}).archive
        folder = put_folder(target, Head(target, "demo", 120), archive, lambda _: None)
        start_run(namespace, "python app/main.py", retries=1, runtimeEnv={"working_dir": folder})
        printed = f"{LINES}data {hashlib.sha256(DATA).hexdigest()}\n"
        wait_until(lambda: "data " in (status_of(namespace).log or ""), "the first attempt's log")
        assert printed in logs_of(namespace)

        # The shipper first, so that it has no last round.
        head = cluster.head()
        send_signal(namespace, head, "SIGKILL", "import os; exec(")
        send_signal(namespace, head, "SIGKILL", "gcs_server")
        wait_until(lambda: status_of(namespace).is_final, "the run's end")
        assert status_of(namespace).state == "Succeeded"
        patch_spec(cluster, sleepAfterMinutes=0.02, idleTimeoutMinutes=0)
        wait_until(lambda: not cluster.pods(labels.HEAD), "the cluster to sleep")

        first, _, second = (logs := logs_of(namespace)).partition("Attempt 2 is Ray job")
        assert printed in first and "from the run's record" not in logs
        entrypoints, _, workers = second.partition("the end\n")
        assert printed in entrypoints and "my last words" not in entrypoints
        assert "my last words" in workers and "Segmentation fault" in workers
        assert len(namespace.history.created(role="head")) == 2, "Reading wakes nothing."

        namespace.kubectl("delete", "rayclusters.cluster.ray.io/demo")
        assert logs_of(namespace) == logs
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

    log = logs_of(namespace, *namespace.names("rayruns"))
    note = f"of pod {worker} was at work when its pod was ending. Its last output:\nstill working\n"
    assert "on a worker" in log and note in log


@pytest.mark.long
def test_wrong_credentials_are_told_once_and_end_nothing(namespace):
    wrong = {"podDefaults": {"env": {"AWS_SECRET_ACCESS_KEY": "wrong-key"}}}
    release = namespace.install(storage.bucket(namespace), wrong, flags=["--no-hooks"])
    head, target = name_of(release.cluster.wait_ready().head()), target_of(namespace)
    start_run(namespace, "for n in 1 2 3 4 5; do echo step $n; sleep 1; done")
    wait_until(lambda: "step 5" in (status_of(namespace).log or ""), "the run's log")
    wait_until(lambda: status_of(namespace).state == "Succeeded", "the run's end")

    for log in (status_of(namespace).log, namespace.logs(head)):
        (line,) = [x for x in log.splitlines() if "cannot be written to the storage" in x]
        assert "s3://team/rayhelm" in line and "SignatureDoesNotMatch" in line
    assert re.search("The storage cannot be read.*SignatureDoesNotMatch", logs_of(namespace))
    with pytest.raises(UserError, match="SignatureDoesNotMatch"):
        put_folder(target, Head(target, "demo", 0), Package.of({"a": DATA}).archive, lambda _: None)
    assert name_of(release.cluster.head()) == head
