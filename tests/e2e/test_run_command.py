"""`rayhelm run` from outside, against Ray 2.10 with no token, and on a cluster of its own."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from support.images import image
from support.jobs import SMALL_PODS, Job, Recorder, listed, rayhelm, runs, save_requirements
from support.pods import name_of
from support.release import small_values
from support.shell import TIMEOUT, kubectl_json, run, wait_until
from support.tcp_relay import TcpRelay

SHOW = """
import os, sys
print(sorted(os.listdir()), sys.argv[1:], os.environ["GREETING"], os.environ["RAY_NODE_TYPE_NAME"])
sys.exit(7)
"""
# Twice what the kubelet keeps.
FLOOD = "print(*range(400_000), 'x' * 12_000_000, 'after', 'y' * 6_000_000, sep='\\n', flush=True)"
NO_TASKS = {"rayHeadType": {"rayResources": {"CPU": 0}}}


@pytest.fixture(scope="module")
def recorder(module_namespace):
    return Recorder(module_namespace)


@pytest.fixture(scope="module")
def namespace(module_namespace):
    values = {
        "image": image("ray-old"),
        "auth": {"enabled": False},
        "podTypes": {**NO_TASKS, "cpu": {"maxWorkers": 1}},
        "jobs": {
            "three": {"entrypoint": "echo 0 first; echo 1 second; exit 3"},
            "flood": {
                "entrypoint": "python flood.py; until test -e /tmp/end; do sleep 1; done",
                "files": {"flood.py": FLOOD},
            },
        },
    }
    module_namespace.install(SMALL_PODS, values, helm="helm3").cluster.wait_ready()
    return module_namespace


@contextmanager
def started(command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # A shell's background job ignores Ctrl-C, and so would all that it starts.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stdout.readline()
        assert line, f"It ended before {text!r}:\n{seen}"
        seen += line
    return seen


def test_it_uploads_a_folder_waits_for_a_worker_and_gives_the_exit_code(namespace, tmp_path):
    for name, text in {"show.py": SHOW, ".gitignore": "*.csv", "data.csv": ""}.items():
        (tmp_path / name).write_text(text)
    flags = [f"--working-dir={tmp_path}", "--env=GREETING=a=b", "--resource=CPU=1"]

    command = rayhelm(namespace, "run", "demo", *flags, "--", "python", "show.py", "$A b", "--")
    done = run(*command, check=False)

    assert done.returncode == 7, done.stderr
    assert done.stdout == "['.gitignore', 'show.py'] ['$A b', '--'] a=b cpu\n"
    assert "Uploaded 100%" in done.stderr
    [shown] = [each for each in listed(namespace).values() if each["exitCode"] == 7]
    me = kubectl_json("auth", "whoami")["status"]["userInfo"]["username"]
    assert (shown["state"], shown["attempts"], shown["by"]) == ("Failed", 1, me)
    assert run(*rayhelm(namespace, "logs", shown["id"])).stdout == done.stdout


def test_a_job_of_the_values_runs_by_itself_and_again_by_hand(namespace):
    assert Job(namespace, "three").result() == ("Failed", 3, "Failed", 1)

    done = run(*rayhelm(namespace, "run", "--job=three"), check=False)

    assert done.returncode == 3, done.stderr
    assert done.stdout.count("\n0 first\n1 second\n") == 1
    assert len(Job.all_of(namespace, "three")) == 2


def test_it_installs_a_requirements_file_and_keeps_an_empty_folder(namespace, tmp_path):
    save_requirements(tmp_path, "hello")
    (tmp_path / "out/empty").mkdir(parents=True)
    flags = ["--working-dir=.", "--pip=requirements.txt"]

    script = "touch out/empty/file && python -m greeting"
    done = run(*rayhelm(namespace, "run", *flags, "--", "sh", "-c", script), cwd=tmp_path)

    assert "hello" in done.stdout.splitlines()


def test_logs_gives_all_of_a_log_that_the_kubelet_has_cut(namespace):
    flood = Job(namespace, "flood")
    wait_until(lambda: "This pod follows" not in flood.log(), "a rotation", interval=2)
    namespace.exec(name_of(namespace.cluster("demo").head()), "touch", "/tmp/end")
    assert flood.result() == ("Complete", 0, "Succeeded", 1)

    lines = run(*rayhelm(namespace, "logs", flood.name)).stdout.splitlines()

    assert lines[:-3] == [str(n) for n in range(400_000)]
    assert [len(line) for line in lines[-3:]] == [12_000_000, len("after"), 6_000_000]
    assert "is missing" in run(*rayhelm(namespace, "logs", "--follow", flood.name)).stderr


def test_it_rides_out_a_dropped_connection_and_ctrl_c_stops_the_job(namespace, recorder, tmp_path):
    script = f"({recorder.script('first')}); {recorder.script('second')}"
    command = rayhelm(namespace, "run", "--", "bash", "-c", script)
    with (
        TcpRelay(tmp_path) as network,
        started(command, env=os.environ | {"KUBECONFIG": str(network.kubeconfig)}) as process,
    ):
        seen = read_until(process, "first waits")
        with network.down():
            recorder.end("first")
            recorder.wait("second", 1)
            seen += read_until(process, "Waiting for the cluster")
        seen += read_until(process, "second waits")
        process.send_signal(signal.SIGINT)
        seen += process.stdout.read()

        assert process.wait(TIMEOUT) == 130
    log = [line for line in seen.splitlines() if line.startswith(("first", "second"))]
    assert log == ["first waits", "first is done", "second waits"]
    assert recorder.wait("second", 2) == runs(1)


def test_a_detached_job_that_finds_no_node_says_why_and_can_be_stopped(namespace):
    cluster = namespace.cluster("demo")
    detached = run(*rayhelm(namespace, "run", "--detach", "--resource=GPU=1", "--", "true"))
    run_id = detached.stdout.strip()
    assert listed(namespace)[run_id]["state"] == "Pending"

    with started(rayhelm(namespace, "logs", "--follow", run_id)) as following:
        read_until(following, "no type gives Ray any")
        run(*rayhelm(namespace, "stop", run_id))

        assert following.wait(TIMEOUT) == 130
    assert listed(namespace)[run_id]["state"] == "Stopped"
    wait_until(lambda: not cluster.status().get("waiting"), "its demand to go")


def test_a_cluster_of_its_own_goes_even_when_the_command_is_killed(namespace, recorder, tmp_path):
    values = tmp_path / "values.yaml"
    closed = {"networkPolicy": {"enabled": True, "clients": []}}
    values.write_text(yaml.safe_dump(small_values() | {"podTypes": NO_TASKS} | closed))
    flags = [f"--values={values}", "--linger=15"]

    def renewed():
        [owner] = [x for x in namespace.list("jobs") if x["metadata"]["name"].startswith("run-")]
        return owner["spec"]["activeDeadlineSeconds"] > 30

    command = rayhelm(namespace, "run", *flags, "--", "bash", "-c", recorder.script("own"))
    with started(command) as process:
        read_until(process, "\nown waits")
        wait_until(renewed, "the cluster to outlast its first deadline")
        [_, own] = namespace.names("rayclusters")
        assert namespace.names("networkpolicies") == [f"{own}-ray"]
        process.kill()

    assert recorder.wait("own", 2) == runs(1)
    assert namespace.names("rayclusters") == ["demo"]
    assert not [name for name in namespace.names("jobs") if name.startswith("run-")]
    wait_until(lambda: not namespace.names("networkpolicies"), "its policy to go")
