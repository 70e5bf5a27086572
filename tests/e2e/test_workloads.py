"""What people run, from a pod of their own, on a cluster that sleeps whenever it may."""

import json
import secrets
import sys

import pytest

from rayhelm.manifests.waker import CONTROL_PORT
from support.jobs import Job, rayhelm
from support.pods import name_of
from support.serving import PATIENT_SERVE
from support.shell import run, wait_until

HEAD = "demo-ray-head"

APPLICATION = """
import socket
from ray import serve

@serve.deployment
class Greeter:
    async def __call__(self, request):
        return {"to": request.query_params["name"], "host": socket.gethostname()}

app = Greeter.bind()
"""

DEPLOY = """
from ray import serve
from greeter import app

serve.start(proxy_location="HeadOnly", http_options={"host": "0.0.0.0"})
serve.run(app)
"""

JOB = """
import socket
import ray

print("RESULT", ray.get(ray.remote(lambda: socket.gethostname()).remote()))
"""

ASK = f"""
import os, sys, urllib.request as r

token = {{"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}}
print(r.urlopen(r.Request("http://{HEAD}:8265/" + sys.argv[1], headers=token)).read().decode())
"""

PIPELINE = """
import socket
import ray

def square(batch):
    return {"square": batch["id"] ** 2, "host": [socket.gethostname()] * len(batch["id"])}

rows = ray.data.range(100, override_num_blocks=2).map_batches(square).take_all()
print("RESULT", sum(row["square"] for row in rows), *{row["host"] for row in rows})
"""


@pytest.fixture(scope="module")
def release(module_namespace):
    token = f"--from-literal=value={secrets.token_hex(16)}"
    module_namespace.kubectl("create", "secret", "generic", "own-token", token)
    worker = {"memory": "3Gi", "maxWorkers": 1, "rayResources": {"CPU": 2}}
    release = module_namespace.install(
        {
            "auth": {"existingSecret": "own-token", "existingSecretKey": "value"},
            "idleTimeoutMinutes": 0.05,
            "sleepAfterMinutes": 0.15,
            "jobs": {
                "yearly": {"entrypoint": "hostname", "schedule": "0 0 1 1 *", "suspend": True}
            },
            "podDefaults": {"env": PATIENT_SERVE},
            "podTypes": {
                "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
                "worker": worker,
            },
        }
    )
    release.cluster.wait_ready()
    return release


@pytest.fixture(scope="module")
def notebook_pod(release, ray_image):
    """A user's pod, with the environment that docs/connecting.md gives."""
    texts = {
        "RAY_ADDRESS": f"ray://{HEAD}:10001",
        "RAY_API_SERVER_ADDRESS": f"http://{HEAD}:8265",
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    env = [{"name": name, "value": text} for name, text in texts.items()]
    token = {"secretKeyRef": {"name": "own-token", "key": "value"}}
    env.append({"name": "RAY_AUTH_TOKEN", "valueFrom": token})
    return name_of(release.namespace.start_pod("notebook", ray_image, env=env))


@pytest.fixture
def shell(release, notebook_pod):
    """Runs a command in the user's pod, in a folder with the given files. No worker runs yet."""
    namespace = release.namespace
    release.cluster.wait_workers(0)
    namespace.history.clear()
    folder = f"/tmp/{secrets.token_hex(4)}"

    def in_pod(command, files=None, **options):
        enter = f"mkdir -p {folder} && cd {folder}"
        for name, text in (files or {}).items():
            namespace.write(notebook_pod, f"{folder}/{name}", text)
        return namespace.exec(notebook_pod, "bash", "-c", f"{enter} && {command}", **options)

    return in_pod


@pytest.fixture
def waker(release):
    """The one pod of the cluster, once it sleeps."""
    cluster = release.cluster
    wait_until(lambda: cluster.condition("Ready").get("reason") == "Sleeping", "sleep")
    wait_until(lambda: len(cluster.pods()) == 1, "the head to end")
    return cluster.pods()[0]


def new_workers(release):
    return [name_of(pod) for pod in release.namespace.history.created(role="worker")]


def kept_awake_by(release):
    return release.cluster.status()["sleep"].get("keptAwakeBy", "")


def reported(output):
    (line,) = [line for line in output.splitlines() if line.startswith("RESULT ")]
    return line.split()[1:]


def test_a_notebook_wakes_it_and_runs_tasks_through_ray_client(release, waker, shell):
    sources = [
        "import ray, socket\nray.init()",
        "@ray.remote\ndef double(n):\n    return 2 * n, socket.gethostname()",
        "print('RESULT', *ray.get(double.remote(21)))\nassert ray.util.client.ray.is_connected()",
    ]
    empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [empty | {"id": f"c{n}", "source": source} for n, source in enumerate(sources)]
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells}

    command = "jupyter execute --inplace --startup_timeout=240 work.ipynb && cat work.ipynb"
    executed = json.loads(shell(command, {"work.ipynb": json.dumps(notebook)}).stdout)

    printed = "".join("".join(each["text"]) for each in executed["cells"][-1]["outputs"])
    value, host = reported(printed)
    assert value == "42"
    assert host in new_workers(release)
    assert "demo-ray-token" not in release.namespace.names("secrets")


def test_a_submitted_job_wakes_it_and_runs_its_task_on_a_worker(release, waker, shell):
    done = shell("ray job submit --working-dir . -- python job.py", {"job.py": JOB})

    (host,) = reported(done.stdout)
    assert host in new_workers(release)
    refused = shell("RAY_AUTH_TOKEN=wrong ray job list", check=False)
    assert refused.returncode
    assert "token" in (refused.stdout + refused.stderr).lower()


def test_a_data_pipeline_runs_as_a_job(release, shell):
    done = shell("ray job submit --working-dir . -- python squares.py", {"squares.py": PIPELINE})

    total, *hosts = reported(done.stdout)
    assert int(total) == sum(n**2 for n in range(100))
    assert hosts
    assert set(hosts) <= set(new_workers(release))


def test_the_dashboard_wakes_it_and_a_health_check_does_not(release, waker, shell):
    """It has fallen asleep with the helper actors that the pipeline left."""
    assert waker["spec"]["containers"][0]["resources"]["requests"] == {
        "cpu": "10m",
        "memory": "32Mi",
    }
    assert release.cluster.condition("Ready")["status"] == "True"

    shell(f": </dev/tcp/{HEAD}/8265 && : </dev/tcp/{HEAD}/10001")
    shell("python ask.py api/gcs_healthz", {"ask.py": ASK})
    state = f"head -n 1 </dev/tcp/{waker['status']['podIP']}/{CONTROL_PORT}"
    assert shell(state).stdout == "waiting\n"

    assert json.loads(shell("python ask.py api/version").stdout)["ray_version"] == "2.61.0"


def test_a_serve_application_answers_on_the_services_port(release, shell):
    files = {"greeter.py": APPLICATION, "deploy.py": DEPLOY}
    ask = f"import urllib.request as r; print(r.urlopen('http://{HEAD}:8000/?name=ray').read().decode())"

    shell("ray job submit --working-dir . -- python deploy.py", files)

    try:
        answer = wait_until(lambda: shell(f'python -c "{ask}"', check=False).stdout, "an answer")
        assert json.loads(answer)["to"] == "ray"
        assert json.loads(answer)["host"] in new_workers(release)
        wait_until(lambda: "Greeter" in kept_awake_by(release), "the replica to be named")
    finally:
        shell(f"serve shutdown --yes --address http://{HEAD}:8265")
    release.cluster.wait_workers(0)


def test_a_scheduled_job_wakes_it(release, waker):
    namespace = release.namespace
    namespace.kubectl("create", "job", "due", "--from=cronjob/demo-ray-job-yearly")

    assert Job(namespace, "yearly", "due").result() == ("Complete", 0, "Succeeded", 1)


def test_run_wakes_it(release, waker):
    done = run(*rayhelm(release.namespace, "run", "demo", "--", "hostname"))

    assert "\ndemo-ray-head-type-" in f"\n{done.stdout}"


def test_connect_wakes_it(release, waker):
    ask = ASK.replace(f'"http://{HEAD}:8265/"', 'os.environ["RAY_API_SERVER_ADDRESS"] + "/"')
    command = ["--", sys.executable, "-c", ask, "api/version"]

    done = run(*rayhelm(release.namespace, "connect", "demo", *command))

    assert json.loads(done.stdout)["ray_version"] == "2.61.0"
    assert release.cluster.status()["autoscalerRetries"] == 0
