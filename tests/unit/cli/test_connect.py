import argparse
import os
import platform
import socket
import sys
import venv
from contextlib import closing
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from rayhelm.api.status import Ports
from rayhelm.cli.commands import connect
from rayhelm.cli.support import ray_commands
from rayhelm.clients.kube import PODS
from rayhelm.errors import RayhelmError
from rayhelm.manifests import manifests
from rayhelm.sdk import connection
from rayhelm.sdk.versions import Local, mismatch, probe
from rayhelm.validation.check import check_cluster

JOB = ["ray", "job", "submit", "-n", "x", "--", "python", "a.py"]


@pytest.mark.parametrize("words", [["demo", "-n", "ml"], ["-n", "ml", "demo"]])
@pytest.mark.parametrize("command", [[], JOB])
def test_a_command_keeps_its_own_flags_and_dashes(words, command):
    parser = argparse.ArgumentParser()
    connect.add_arguments(parser)
    args = parser.parse_args([*words, "--", *command] if command else words)
    assert (args.name, args.namespace, connect.command_of(args)) == ("demo", "ml", command)


def test_a_taken_port_gives_way_to_a_free_one_unless_it_was_asked_for(monkeypatch):
    head = connect.Head(None, "demo", 0)
    with socket.create_server(("127.0.0.1", 0)) as rival:
        taken = rival.getsockname()[1]
        monkeypatch.setattr(connection, "Ports", lambda: Ports(client=taken))
        with closing(connection._listen(head, "client", None)) as listening:
            assert listening.port != taken
        with pytest.raises(
            RayhelmError, match=f"port {taken}: Address already in use. Change --client"
        ):
            connection._listen(head, "client", taken)


def test_a_cluster_without_authentication_is_sent_no_other_clusters_token(monkeypatch, capfd):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "another")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", "/another")
    monkeypatch.setattr(connect.signal, "signal", lambda *_: None)  # pytest keeps its handlers
    show = ["sh", "-c", "env | grep ^RAY_AUTH; kill -KILL $$"]
    open_cluster = connection.Connection("", "", None, {"RAY_AUTH_MODE": "disabled"})
    assert connect._run_command(show, open_cluster.merged_into(os.environ)) == 137
    assert capfd.readouterr().out == "RAY_AUTH_MODE=disabled\n"


def test_the_token_is_found_behind_a_proxy_that_a_mesh_has_put_first():
    config = {"spec": {"containers": [{"name": "renamed"}]}}
    cluster, _ = check_cluster("demo", {"podDefaults": {"podConfig": config}})
    pod = manifests(cluster, "ml")[1]
    pod["spec"]["containers"].insert(0, {"name": "linkerd-proxy", "env": [{"name": "A"}]})
    secret = {"data": {"token": "c2VjcmV0"}}
    kube = SimpleNamespace(get=lambda kind, *_: pod if kind is PODS else secret)

    head = connect.Head(SimpleNamespace(kube=kube, namespace="ml"), "demo", 0)

    assert head.auth_settings() == {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "secret"}
    assert pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"] == "renamed"


@pytest.mark.parametrize(
    ("command", "address"),
    [
        (JOB, "http://dashboard"),
        (["/env/bin/ray", "list", "nodes"], "http://dashboard"),
        (["uv", "run", "ray", "status"], "gcs"),
        (["python", "ray", "job"], None),
        (["ray"], None),
    ],
)
def test_each_of_rays_commands_gets_the_address_that_it_understands(command, address):
    own = ray_commands.settings(command, "http://dashboard", lambda: "gcs")
    assert own.get("RAY_ADDRESS") == address


def test_the_python_that_will_run_the_command_is_asked(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    bare = str(tmp_path / "bin" / "python")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    script = tmp_path / "bin" / "notebook"
    script.write_text(f"#!{sys.executable}\n")
    script.chmod(0o755)
    with_ray = Local(sys.executable, platform.python_version(), version("ray"))
    assert probe([sys.executable, "a.py"]) == probe(["notebook"]) == with_ray
    assert probe([]) == probe(["/bin/sh"]) == Local(bare, platform.python_version(), None)


@pytest.mark.parametrize(
    ("python", "ray", "local_side", "fix"),
    [
        ("3.11.2", "2.40.0", "Ray 2.40.0 on Python 3.11.2", "/env/python -m pip install"),
        ("3.11.2", None, "no Ray on Python 3.11.2", "/env/python -m pip install"),
        ("3.1.1", "2.61.0", "Ray 2.61.0 on Python 3.1.1", "uv venv --python 3.11 "),
    ],
)
def test_a_mismatch_names_both_sides_and_the_install_line(python, ray, local_side, fix):
    sides, line = mismatch(Local("/env/python", python, ray), "2.61.0", "3.11.9").splitlines()
    assert "Ray 2.61.0 on Python 3.11.9" in sides
    assert local_side in sides
    assert line.strip().startswith(fix)
    assert line.endswith("'ray[default,client]==2.61.0'")


def test_another_patch_of_python_matches():
    assert mismatch(Local("python", "3.11.2", "2.61.0"), "2.61.0", "3.11.9") is None
