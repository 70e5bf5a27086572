"""kubectl's habits, and names that must never reach a URL."""

import json
import socket

import pytest

from rayhelm.cli.main import main
from rayhelm.clients.kube import SECRETS, ApiError, Kube


def kubeconfig(path, name, server="http://127.0.0.1:1"):
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server}}],
        "contexts": [{"name": name, "context": {"cluster": name, "namespace": f"of-{name}"}}],
    }
    path.write_text(json.dumps(config))
    return str(path)


@pytest.fixture(autouse=True)
def outside_a_pod(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def test_the_first_of_several_files_names_the_context(tmp_path, monkeypatch):
    paths = [kubeconfig(tmp_path / name, name) for name in ("a", "b")]
    monkeypatch.setenv("KUBECONFIG", ":".join([str(tmp_path / "absent"), *paths]))
    assert (Kube.connect().namespace, Kube.connect("b").namespace) == ("of-a", "of-b")


@pytest.mark.parametrize("command", [["status"], ["connect", "demo"], ["cleanup"]])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "There is no kubeconfig at"),
        ("", "file is empty"),
        ("token: 'hunter2", "is not valid YAML"),
        ("- a list", "Cannot use"),
        ("contexts: [{name: a, context: {}}]", "no current context. Give --context one of: a."),
    ],
)
def test_a_bad_kubeconfig_is_one_line(tmp_path, capsys, command, content, expected):
    if content is not None:
        (tmp_path / "config").write_text(content)
    assert main([*command, "--kubeconfig", str(tmp_path / "config")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected in line
    assert "hunter2" not in line


def test_no_server_is_one_line(tmp_path, capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert main(["status", "--kubeconfig", kubeconfig(tmp_path / "a", "a", server)]) == 1
    line = f"rayhelm: Cannot reach the Kubernetes API server at {server}: Connection refused.\n"
    assert capsys.readouterr().err == line


@pytest.mark.parametrize("name", ["", ".", "..", "../../other/secrets/x", "%2e%2e"])
def test_a_name_cannot_address_anything_else(name):
    for arguments in (("ours", name), (name, "token")):
        with pytest.raises(ApiError, match="not a valid Kubernetes name"):
            SECRETS.path(*arguments)
