"""`rayhelm run` from outside, against Ray 2.10 with no token, and on a cluster of its own."""

import json
import os
import random
import signal
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from support.images import image
from support.jobs import SMALL_PODS, Job, Recorder, listed, rayhelm, runs, save_requirements
from support.objects import account, rule
from support.pods import name_of
from support.release import small_values
from support.shell import TIMEOUT, kubectl_json, run, wait_until
from support.tcp_relay import TcpRelay

SHOW = """
import os, sys, time
print(sorted(os.listdir()), sys.argv[1:], os.environ["GREETING"], os.environ["RAY_NODE_TYPE_NAME"])
time.sleep(3)  # The operator takes samples of who uses a worker.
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
            "three": {"entrypoint": "echo 0 first; echo 1 second$MORE; exit 3"},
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

    assert (done.returncode, "Started demo-" in done.stderr) == (7, True), done.stderr
    assert done.stdout == "['.gitignore', 'show.py'] ['$A b', '--'] a=b cpu\n"
    [shown] = [each for each in listed(namespace).values() if each["exitCode"] == 7]
    me = kubectl_json("auth", "whoami")["status"]["userInfo"]["username"]
    assert (shown["state"], shown["attempts"], shown["by"]) == ("Failed", 1, me)
    assert shown["command"] == "python show.py '$A b' --"
    assert run(*rayhelm(namespace, "logs", shown["id"])).stdout == done.stdout
    assert "GREETING" not in json.dumps(namespace.get("rayruns", shown["id"]))

    bill = json.loads(run(*rayhelm(namespace, "cost", "demo", "--by=run", "-ojson")).stdout)
    rows = {each["name"]: each["cost"] for each in bill["rows"]}
    assert rows[shown["id"]] > 0
    assert sum(rows.values()) == pytest.approx(bill["cost"], abs=1e-9)


def test_a_name_runs_once_and_brings_a_folder_too_large_for_a_secret(namespace, tmp_path):
    (tmp_path / "data").write_bytes(random.Random(0).randbytes(2**21))
    script = "echo $(wc -c < data) $(cat /proc/sys/kernel/random/uuid)"
    command = rayhelm(namespace, "run", "--name=once", f"--working-dir={tmp_path}", "--")

    first, second = (run(*command, "sh", "-c", script) for _ in range(2))
    other = run(*command, "false")

    assert first.stdout.split()[0] == str(2**21)
    assert first.stdout == second.stdout == other.stdout
    assert ("Uploaded 100%" in first.stderr, "cannot survive" in first.stderr) == (True, True)
    assert ("differs" in second.stderr, "differs" in other.stderr) == (False, True)


def test_a_job_of_ray_job_submit_is_known_by_rays_id(namespace):
    submit = ["ray", "job", "submit", "--no-wait", "--submission-id=By_Hand", "--"]
    script = ["sh", "-c", "echo a; echo b; sleep 99"]
    namespace.exec(name_of(namespace.cluster("demo").head()), *submit, *script)

    with started(rayhelm(namespace, "logs", "--follow", "By_Hand")) as following:
        read_until(following, "\nb\n")
        assert run(*rayhelm(namespace, "stop", "By_Hand")).stdout == "Stopped By_Hand.\n"
        assert following.wait(TIMEOUT) == 130
    assert run(*rayhelm(namespace, "logs", "--tail=1", "By_Hand")).stdout == "b\n"
    assert listed(namespace)["By_Hand"]["state"] == "Stopped"


def test_a_job_of_the_values_runs_by_itself_and_again_by_hand(namespace):
    assert Job(namespace, "three").result() == ("Failed", 3, "Failed", 1)

    done = run(*rayhelm(namespace, "run", "--job=three", "--env=MORE= time"), check=False)

    assert done.returncode == 3, done.stderr
    assert done.stdout.count("\n0 first\n1 second time\n") == 1
    assert len(Job.all_of(namespace, "three")) == 2


def test_it_installs_a_requirements_file_and_keeps_an_empty_folder(namespace, tmp_path):
    save_requirements(tmp_path, "hello")
    (tmp_path / "out/empty").mkdir(parents=True)
    (tmp_path / "env.yaml").write_text("working_dir: .\nenv_vars: {MODULE: greeting}")
    flags = ["--runtime-env=env.yaml", "--requirements=requirements.txt"]

    script = "touch out/empty/file && python -m $MODULE"
    done = run(*rayhelm(namespace, "run", *flags, "--", "sh", "-c", script), cwd=tmp_path)

    assert "hello" in done.stdout.splitlines()


def test_logs_gives_all_of_a_log_that_the_kubelet_has_cut(namespace, tmp_path):
    flood = Job(namespace, "flood")
    wait_until(lambda: "This pod follows" not in flood.log(), "a rotation", interval=2)
    namespace.exec(name_of(namespace.cluster("demo").head()), "touch", "/tmp/end")
    assert flood.result() == ("Complete", 0, "Succeeded", 1)

    lines = run(*rayhelm(namespace, "logs", flood.name)).stdout.splitlines()

    assert lines[:-3] == [str(n) for n in range(400_000)]
    assert [len(line) for line in lines[-3:]] == [12_000_000, len("after"), 6_000_000]
    rights = [rule("pods pods/log", "get list"), rule("rayruns", "get", "cluster.ray.io")]
    no_head = f"--kubeconfig={account(namespace, tmp_path, rights)}"
    assert "is missing" in run(*rayhelm(namespace, "logs", no_head, flood.name)).stderr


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


def test_detached_runs_that_find_no_node_say_why_and_can_be_stopped(namespace):
    refused = run(*rayhelm(namespace, "run", "--resource=GPU=1", "--", "true"), check=False)
    assert (refused.returncode, "no pod that may start has any" in refused.stderr) == (1, True)
    # Only a node can tell whether it has this.
    command = rayhelm(namespace, "run", "--detach", "--resource=TPU=1", "--", "true")
    ids = [run(*command).stdout.strip() for _ in range(2)]
    assert listed(namespace)[ids[0]]["state"] == "Pending"

    with started(rayhelm(namespace, "logs", "--follow", ids[0])) as following:
        read_until(following, "no type gives Ray any")
        run(*rayhelm(namespace, "stop", *ids))

        assert following.wait(TIMEOUT) == 130
    assert [listed(namespace)[each]["state"] for each in ids] == ["Stopped"] * 2
    wait_until(lambda: not namespace.cluster("demo").status().get("waiting"), "its demand to go")


@pytest.fixture
def own_values(tmp_path):
    closed = {"networkPolicy": {"enabled": True, "clients": []}}
    path = tmp_path / "values.yaml"
    path.write_text(yaml.safe_dump(small_values() | {"podTypes": NO_TASKS} | closed))
    return f"--values={path}"


def wait_for_the_own_cluster_to_go(namespace):
    wait_until(lambda: namespace.names("rayclusters") == ["demo"], "its cluster to go")
    wait_until(lambda: not namespace.names("networkpolicies"), "its policy to go")


def test_a_cluster_of_its_own_goes_with_the_run_whose_record_stays(namespace, recorder, own_values):
    script = ["--", "bash", "-c", recorder.script("own")]
    run_id = run(*rayhelm(namespace, "run", own_values, "--detach", *script)).stdout.strip()
    [_, own] = namespace.names("rayclusters")
    assert namespace.names("networkpolicies") == [f"{own}-ray"]

    recorder.wait("own", 1)
    recorder.end("own", 5)
    wait_for_the_own_cluster_to_go(namespace)

    shown = listed(namespace)[run_id]
    assert (shown["cluster"], shown["state"], shown["exitCode"]) == (own, "Failed", 5)
    logs = run(*rayhelm(namespace, "logs", "--follow", run_id), check=False)
    # Ray's own first line is buffered, and may land between the two.
    own_lines = [line for line in logs.stdout.splitlines() if line.startswith("own ")]
    assert (logs.returncode, own_lines) == (5, ["own waits", "own is done"]), logs.stdout
    assert "from the run's record" in logs.stderr


def test_a_run_that_gets_no_head_in_time_never_runs(namespace, own_values):
    flags = [own_values, "--name=late", "--timeout=0"]
    done = run(*rayhelm(namespace, "run", *flags, "--", "true"), check=False)

    assert (done.returncode, "It had not begun" in done.stderr) == (1, True), done.stderr
    wait_for_the_own_cluster_to_go(namespace)
    wait_until(lambda: listed(namespace)["late"]["state"] == "Stopped", "its end")
    assert listed(namespace)["late"]["attempts"] == 0


@pytest.mark.long
def test_with_linger_a_killed_command_ends_its_run(namespace, recorder, own_values, tmp_path):
    (tmp_path / "data").write_bytes(random.Random(0).randbytes(2**21))
    flags = [own_values, "--linger=10", "--name=tied", f"--working-dir={tmp_path}"]
    script = f"test -s data && {recorder.script('tied')}"
    with started(rayhelm(namespace, "run", *flags, "--", "bash", "-c", script)) as process:
        read_until(process, "\ntied waits")
        wait_until(lambda: listed(namespace)["tied"]["seconds"] > 15, "a renewal", interval=2)
        assert recorder.events("tied") == ["began"]
        process.kill()

    assert recorder.wait("tied", 2) == runs(1)
    wait_for_the_own_cluster_to_go(namespace)
    assert listed(namespace)["tied"]["reason"] == "Abandoned"
