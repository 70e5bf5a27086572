"""One real cluster from outside: the commands that reach it, a browser, a refused upgrade."""

import hashlib
import json
import os
import pty
import random
import shlex
import shutil
import signal
import subprocess
import sys
import termios
import urllib.error
import urllib.request
from contextlib import contextmanager
from importlib.metadata import version

import pytest
from playwright.sync_api import expect, sync_playwright

from support.objects import account, rule
from support.pods import name_of
from support.script import CONNECT
from support.shell import TIMEOUT, run, wait_until

RAYHELM = [sys.executable, "-m", "rayhelm"]
ANY_PORTS = ["--client-port=0", "--dashboard-port=0"]
# The assertion keeps a lost address from starting a Ray of its own here.
CONNECTED = "import os, sys, time, ray; assert 'ray://' in os.environ['RAY_ADDRESS']" + CONNECT
MOVED_CLIENT_PORT = {
    "rayResources": {"CPU": 0},
    "rayStartParams": {"ray-client-server-port": 50051},
}


@pytest.fixture(scope="module")
def release(module_namespace):
    types = {"rayHeadType": MOVED_CLIENT_PORT, "cpu": {"maxWorkers": 1}}
    installed = module_namespace.install({"podTypes": types})
    installed.cluster.wait_ready()
    return installed


@pytest.fixture(autouse=True)
def no_usage_reports(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


def rayhelm(release, command, *arguments):
    return [*RAYHELM, command, "demo", "-n", release.namespace.name, *arguments]


@contextmanager
def process(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as started:
        try:
            yield started
        finally:
            started.terminate()


@pytest.fixture(scope="module")
def settings(release):
    """What a waiting `rayhelm connect` tells the user to export."""
    with process(rayhelm(release, "connect", *ANY_PORTS)) as waiting:
        lines = [shlex.split(waiting.stdout.readline()) for _ in range(4)]
        yield dict(line[1].split("=", 1) for line in lines)
        waiting.send_signal(signal.SIGTERM)
        assert waiting.wait(TIMEOUT) == 0


def dashboard(settings, path, token=True):
    headers = {"Authorization": f"Bearer {settings['RAY_AUTH_TOKEN']}"} if token else {}
    request = urllib.request.Request(settings["RAY_API_SERVER_ADDRESS"] + path, headers=headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=TIMEOUT) as response:
        return response.read()


def test_a_command_runs_tasks_while_status_says_why_some_wait(release):
    code = (
        "data = os.urandom(20_000_000)\n"
        "assert ray.get(ray.remote(lambda x: x[::-1]).remote(data)) == data[::-1]\n"
        "too_big = ray.remote(num_cpus=64)(lambda: 0).remote()\n"
        "print('sent', flush=True); input(); sys.exit(7)"
    )
    command = rayhelm(release, "connect", *ANY_PORTS, "--", sys.executable, "-c", CONNECTED + code)
    with process(command) as client:
        assert "sent\n" in client.stdout
        wait_until(lambda: release.cluster.status().get("waiting"), "waiting demand")
        screen = run(*rayhelm(release, "status")).stdout
        status = json.loads(run(*rayhelm(release, "status", "-o", "json")).stdout)
        client.communicate("\n", timeout=TIMEOUT)
    assert client.returncode == 7
    assert f"Versions: Ray {version('ray')}, Python 3.11" in screen
    assert "1 x CPU=64" in screen
    assert (status["phase"], status["notes"], status["workers"]["ready"]) == ("Running", [], 1)
    assert [each["reason"] for each in status["waiting"]] == ["Infeasible"]


def test_a_python_without_ray_gets_the_install_line(release, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    show = [tmp_path / "bin/python", "-c", "import os; print(os.environ['RAY_ADDRESS'])"]
    done = run(*rayhelm(release, "connect", *ANY_PORTS, "--", *show))
    assert f"ray[default,client]=={version('ray')}" in done.stderr
    assert done.stdout.startswith("ray://127.0.0.1:")


def test_rays_own_commands_work_or_say_what_does(release):
    def ray(*words, **options):
        return run(*rayhelm(release, "connect", *ANY_PORTS, "--", "ray", *words), **options)

    assert "rayHeadType" in ray("status").stdout
    assert "http://127.0.0.1:" in ray("job", "list").stdout
    refused = ray("logs", "raylet.out", check=False)
    assert refused.returncode == 1
    assert "node_manager" in run(*shlex.split(refused.stderr.splitlines()[-1]), input="").stdout


def test_shell_carries_input_output_and_the_exit_code(release):
    script = 'tr a-z A-Z; echo "$0" >&2; exit 5'
    command = rayhelm(release, "shell", "--", "sh", "-c", script, "a & $b")
    done = run(*command, input="quiet\n" * 50_000, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (5, "QUIET\n" * 50_000, "a & $b\n")


def test_shell_gives_a_terminal_of_the_right_size_and_gives_it_back(release):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (33, 111))
    before, shown = termios.tcgetattr(terminal), b""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(rayhelm(release, "shell"), **streams) as shell:
        for expected, keys in [
            (b"$ ", b"stty size; sleep 600\n"),
            (b"33 111", b"\x03"),
            (b"^C", b"exit 7\n"),
        ]:
            while expected not in shown:
                shown += os.read(screen, 1000)
            os.write(screen, keys)
        assert (shell.wait(TIMEOUT), termios.tcgetattr(terminal)) == (7, before)


def test_cp_brings_a_folder_to_a_worker_and_back_with_the_users_own_rights(release, tmp_path):
    def cp(*words, **options):
        return run(*RAYHELM, "cp", "-n", release.namespace.name, *words, check=False, **options)

    [worker] = map(name_of, release.cluster.wait_workers(1))
    (tmp_path / "data/sub dir").mkdir(parents=True)
    (tmp_path / "data/sub dir/größe").write_bytes(data := random.randbytes(5_000_000))

    assert cp(tmp_path / "data", f"{worker}:/tmp").returncode == 0
    assert cp(f"{worker}:/tmp/data", tmp_path / "back").returncode == 0
    assert (tmp_path / "back/sub dir/größe").read_bytes() == data

    assert "/tmp/data: No such file" in cp("demo:/tmp/data", f"{tmp_path}/new/").stderr
    assert "/etc: Permission denied" in cp(tmp_path / "data/sub dir/größe", "demo:/etc").stderr
    assert f"Its workers are: {worker}" in cp("nobody:/tmp", tmp_path).stderr
    reader = [rule("pods", "get"), rule("rayclusters", "get", "cluster.ray.io")]
    limited = f"--kubeconfig={account(release.namespace, tmp_path, reader)}"
    assert "pods/exec" in cp(limited, "demo:/tmp", tmp_path).stderr
    assert sorted(x.name for x in tmp_path.iterdir()) == ["back", "data", "kubeconfig-limited"]


def test_the_dashboard_works_in_a_browser_with_the_token(release, settings):
    assert settings["RAY_AUTH_TOKEN"] == release.cluster.token()
    with pytest.raises(urllib.error.HTTPError, match="401"):
        dashboard(settings, "/api/jobs/", token=False)
    quiet = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*quiet, only_loopback]
        )
        page = browser.new_page()
        page.set_default_timeout(TIMEOUT * 1000)
        page.goto(f"{settings['RAY_API_SERVER_ADDRESS']}/#/cluster")
        page.get_by_role("dialog").locator("input").fill(settings["RAY_AUTH_TOKEN"])
        page.get_by_role("button", name="Submit").click()
        head = page.get_by_text(name_of(release.cluster.head())).first
        expect(head).to_be_visible(timeout=TIMEOUT * 1000)
        browser.close()


def test_a_download_is_whole_when_the_server_closes_first(release, settings):
    script = json.loads(dashboard(settings, "/").decode().split("src=")[1].split(">")[0])
    path = script.removeprefix(".")
    find = "import ray, hashlib; f = ray.__path__[0] + '/dashboard/client/build" + path + "'"
    show = "print(hashlib.sha256(open(f, 'rb').read()).hexdigest())"
    head = name_of(release.cluster.head())
    expected = release.namespace.exec(head, "python", "-c", f"{find}; {show}").stdout.strip()
    assert {hashlib.sha256(dashboard(settings, path)).hexdigest() for _ in range(10)} == {expected}


def test_a_refused_upgrade_leaves_the_cluster_running(release, settings):
    def state():
        cluster = release.namespace.get("rayclusters", "demo")["metadata"]
        return cluster["uid"], cluster["generation"], name_of(release.cluster.head())

    before = state()
    done = release.upgrade({"clusters": {"second": {}}}, check=False)
    assert done.returncode != 0
    assert "add the entry `demo: {}`" in done.stdout + done.stderr
    assert (state(), release.namespace.names("rayclusters")) == (before, ["demo"])
    assert json.loads(dashboard(settings, "/api/version"))["ray_version"] == version("ray")


def test_the_same_ports_lead_to_a_replaced_head(release, settings):
    def session():
        try:
            return json.loads(dashboard(settings, "/api/version"))["session_name"]
        except OSError:
            return None

    old = wait_until(session, "the first head's session")
    release.namespace.kubectl("delete", "pod", name_of(release.cluster.head()), "--now")
    wait_until(lambda: session() not in (None, old), "a new session")
