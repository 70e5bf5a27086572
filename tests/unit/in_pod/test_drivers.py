"""What the supervisor makes of the processes of Ray's jobs, and of the container's memory."""

import json
import shlex
import subprocess
import time
from contextlib import ExitStack

import pytest

from rayhelm.api import run_marks
from rayhelm.in_pod.supervisor.drivers import Drivers
from rayhelm.in_pod.supervisor.head import limit_of, use_of
from rayhelm.in_pod.supervisor.memory import Memory
from rayhelm.in_pod.supervisor.plan import CUT_OFF, NOT_FOR_MEMORY, REPORT_FILE
from rayhelm.state.faults import end_fault

MIB = 2**20
# A STAND-IN for Ray's actor, which starts the entrypoint and lasts until the file `ended` exists.
ACTOR = """
import os, subprocess, sys, time
config = {"RAY_JOB_CONFIG_JSON_ENV_VAR": sys.argv[1]}
subprocess.Popen(sys.argv[2], shell=True, env=os.environ | config)
while not os.path.exists(os.path.expanduser("~/ended")):
    time.sleep(0.02)
"""
HUNGRY = "import time; table = b't' * 100 * 2**20; time.sleep(1000)"


def start_job(pod, entrypoint, **metadata):
    config = json.dumps({"metadata": {"job_submission_id": "a", **metadata}})
    actor = shlex.join(["python3", str(pod.write("actor.py", ACTOR)), config, entrypoint])
    logs = pod.write("own-temp-dir/logs/job-driver-a.log", "").parent
    pod.start(head=True, start=["ray start --head", f"{actor} &"], agent_http_port=None)
    return logs


def report_in(logs):
    return json.loads((logs / REPORT_FILE).read_text()) if (logs / REPORT_FILE).exists() else {}


@pytest.mark.parametrize("is_ours", [True, False])
def test_it_measures_a_driver_and_ends_what_one_of_our_runs_leaves(pod, is_ours):
    script = pod.write("hungry.py", HUNGRY)
    marker = {"rayhelm/run-uid": "1"} if is_ours else {}
    logs = start_job(pod, f"setsid python3 {script} & sleep 2", **marker)

    pod.wait(lambda: report_in(logs).get("drivers", {}).get("a", [0])[0] > 100 * MIB)
    assert report_in(logs)["drivers"]["a"][1] < 140 * MIB
    # With the shell gone and Ray's actor still there, it may be saving its state after a stop.
    pod.wait(lambda: report_in(logs)["drivers"]["a"][2] >= 5)
    assert pod.find("hungry.py")
    pod.write("ended", "")
    pod.wait(lambda: not pod.find("actor.py"))

    if is_ours:
        pod.wait(lambda: not pod.find("hungry.py") and report_in(logs)["drivers"]["a"][0] == 0)
        assert report_in(logs)["drivers"]["a"][1] > 100 * MIB
    else:
        pod.wait(lambda: report_in(logs)["drivers"]["a"][2] >= 10)
        assert pod.find("hungry.py")


V1 = {
    "memory/memory.limit_in_bytes": "2048",
    "memory/memory.usage_in_bytes": "1000",
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100",
    "memory/memory.oom_control": "oom_kill_disable 0\noom_kill 0",
}
V2 = {
    "memory.max": "2048",
    "memory.current": "1000",
    "memory.stat": "inactive_file 200\nactive_file 100",
    "memory.events": "oom 3\noom_kill 0",
}


@pytest.mark.parametrize("files", [V1, V2])
def test_only_a_recent_kill_makes_the_pods_end_one_for_lack_of_memory(tmp_path, monkeypatch, files):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    memory = Memory(tmp_path)
    assert (limit_of(memory), use_of(memory), memory.last_kill) == (2048, 700, 0)

    def reason():
        words = f"rayhelm: Ray's raylet has ended.{memory.acquittal()}"
        return end_fault({}, {"reason": "OOMKilled", "exitCode": 1, "message": words}).reason

    (tmp_path / list(files)[-1]).write_text("oom_kill 1")
    assert reason() == "OOMKilled"
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert NOT_FOR_MEMORY in memory.acquittal()
    assert reason() == "RayExited"


def test_only_an_attempt_with_retries_is_ended_for_being_cut_off(tmp_path):
    drivers, children = Drivers(), {}
    with ExitStack() as stack:
        for name, marks in {"again": {run_marks.HAS_RETRIES: "true"}, "never": {}}.items():
            config = json.dumps({"metadata": {"job_submission_id": name, **marks}})
            children[name] = subprocess.Popen(
                ["sleep", "60"], env={"RAY_JOB_CONFIG_JSON_ENV_VAR": config}
            )
            stack.callback(children[name].wait)
            stack.callback(children[name].kill)
        drivers._follow({drivers._meet(child.pid): [child.pid] for child in children.values()})

        drivers.end_retried(str(tmp_path))

        assert (children["again"].wait(10), children["never"].poll()) == (-9, None)
        assert CUT_OFF in (tmp_path / "job-driver-again.log").read_text()
