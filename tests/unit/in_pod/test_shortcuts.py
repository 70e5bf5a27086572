import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from rayhelm.in_pod.supervisor.shortcuts import LIGHT_SETUP_WORKER

PORT_FILE = "own-temp-dir/dashboard_agent_listen_port_abc"


def is_stopped(process):
    return process.status() == psutil.STATUS_STOPPED


def start_and_drain(pod):
    """The way of each, and what the pod said of it."""
    start = pod.start(start=["ray stop", "ray start"]).wait_for("ray start")
    pod.wait(lambda: (pod.home / PORT_FILE).exists() or "plain way" in str(pod.lines))
    pod.supervisor.terminate()
    ways = [line.split()[0] for line in (start, pod.wait_for("ray drain-node"))]
    return ways, [line for line in pod.lines if "plain way" in line]


def test_a_tested_ray_takes_the_shortcuts(pod):
    assert start_and_drain(pod) == (["quick", "quick"], [])
    assert (pod.home / PORT_FILE).read_text() == str(pod.agent.getsockname()[1])


@pytest.mark.parametrize("place", ["pod", "profile"])
def test_a_plain_start_can_be_asked_for_and_holds_for_the_drain(pod, place):
    if place == "pod":
        pod.environment["RAYHELM_PLAIN_START"] = "1"
    else:
        pod.write(".bashrc", "export RAYHELM_PLAIN_START=1")

    assert start_and_drain(pod) == (["plain", "plain"], [])
    assert not is_stopped(pod.find("agent.py"))


def test_another_ray_starts_the_plain_way_and_says_so_once(pod):
    pod.write("ray/_version.py", 'version = "2.99.0"')

    said = "Ray starts the plain way, since rayhelm's shortcuts were not tested on Ray 2.99.0."
    assert start_and_drain(pod) == (["plain", "plain"], [said])
    assert not (pod.home / PORT_FILE).exists()


def test_a_ray_that_needs_what_is_hidden_starts_the_plain_way_and_says_so_once(pod):
    pod.environment["NEEDS_SERVE"] = "1"

    ways, [said] = start_and_drain(pod)

    assert ways == ["plain", "plain"]
    assert "failed with ModuleNotFoundError" in said


def test_a_port_file_that_cannot_be_written_is_no_fault(pod):
    (pod.home / "own-temp-dir/rayhelm-port").mkdir(parents=True)

    assert "failed with IsADirectoryError" in pod.start().wait_for("plain way")
    assert pod.is_running
    assert not is_stopped(pod.find("agent.py"))


@pytest.mark.parametrize(
    ("start", "variables", "version", "is_raylet_first"),
    [
        ([], {}, "2.61.0", True),
        ([], {}, "2.10.0", False),
        ([], {"RAYHELM_PLAIN_START": "1"}, "2.61.0", False),
        (["ray start --head &"], {}, "2.61.0", False),
    ],
)
def test_only_the_default_head_starts_its_raylet_before_its_dashboard(
    pod, start, variables, version, is_raylet_first
):
    pod.environment |= variables
    pod.write("ray/_version.py", f'version = "{version}"')

    pod.start(head=True, start=start)

    raylet, dashboard = (pod.wait(partial(pod.find, x)) for x in ("/raylet", "/dashboard.py"))
    assert (number_in_pod(raylet) < number_in_pod(dashboard)) == is_raylet_first


def number_in_pod(process):
    """The pod's numbers begin at 1, so they have not wrapped."""
    return int(re.search(r"NSpid:.*\s(\d+)\n", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_a_dashboard_that_must_start_still_fails_the_head(pod):
    pod.environment["NO_DASHBOARD"] = "1"

    assert pod.start(head=True).exit_code() == 1
    assert "start command 1 failed" in pod.lines[-1]
    assert not (pod.home / "started").exists()


def paused_agent(pod):
    agent = pod.wait(lambda: pod.find("agent.py"))
    pod.wait(lambda: is_stopped(agent))
    return agent


@pytest.mark.parametrize("workers_end", [True, False])
def test_the_agent_waits_for_the_first_workers_but_not_for_ever(pod, workers_end):
    agent = paused_agent(pod.start())

    if workers_end:
        pod.find("default_worker.py").kill()

    pod.wait(lambda: not is_stopped(agent))


def test_a_job_ends_the_agents_pause_and_waits_until_the_agent_listens(pod):
    job = "until [[ -e ~/submitted ]]; do sleep 0.02; done; RAY_worker_niceness=0 exec python3 -c"
    job += " 'import signal; signal.alarm(60); signal.pause()' /job/workers/default_worker.py"
    agent = paused_agent(pod.start("bash", "-c", f"{job} # of a job"))

    pod.write("submitted", "")
    job = pod.wait(lambda: pod.find("/job/workers/default_worker.py"))
    pod.wait(lambda: is_stopped(job))
    assert not is_stopped(agent)

    pod.agent.listen()
    pod.wait(lambda: not is_stopped(job))


@pytest.mark.parametrize(
    ("context", "is_light"),
    [
        (None, True),
        ({"env_vars": {"A": "it's a b", "PYTHONPATH": "/x"}, "java_jars": []}, True),
        ({"command_prefix": ["cd", "/usr", "&&"], "py_executable": f"{sys.executable} -O"}, True),
        ({"env_vars": {"A": "${HOME}:${UNSET}"}}, False),
        ({"override_worker_entrypoint": "-c"}, False),
    ],
)
def test_the_light_setup_starts_a_worker_as_the_installed_rays_does(tmp_path, context, is_light):
    show = "import os, sys; print(sys.argv, sys.flags, os.getcwd(), sorted(os.environ.items()))"
    words = ["-c", show, "--name=a 'b", "--language=PYTHON"]
    words += [f"--serialized-runtime-env-context={json.dumps(context)}"] if context else []
    (script := tmp_path / "setup_worker.py").write_text(LIGHT_SETUP_WORKER)

    def start(*how):
        command = [sys.executable, "-X", "importtime", *how, *words]
        # As `ray start` has left it to the raylet.
        inherited = os.environ | {"RAY_CLIENT_MODE": "0"}
        return subprocess.run(command, env=inherited, capture_output=True, text=True, check=True)

    light, rays = start(script), start("-m", "ray._private.workers.setup_worker")

    assert light.stdout == rays.stdout
    assert ("ray._raylet" not in light.stderr) == is_light
