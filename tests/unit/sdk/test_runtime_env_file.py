"""`--runtime-env FILE`, as people save it."""

import io
import json
import zipfile
from pathlib import Path

import pytest
import yaml

from rayhelm.errors import RayhelmError
from rayhelm.sdk.local_inputs import gather
from rayhelm.sdk.logged import Logged

ENV = {
    "working_dir": "app",
    "excludes": ["*.csv"],
    "pip": "app/requirements.txt",
    "env_vars": {"GREETING": "héllo: #1 \N{ROCKET}", "VERSION": "1.10", "N": "y"},
    "config": {"setup_timeout_seconds": 60},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("app").mkdir()
    files = {"requirements.txt": "emoji  # ours\n", "a.csv": "", ".gitignore": "!a.csv"}
    for name, text in files.items():
        Path("app", name).write_text(text)


def gathered(content, variables=(), name="env", **flags):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return gather(Logged(), dict(variables), runtime_env=name, **flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("env.yaml", yaml.safe_dump(ENV, allow_unicode=True).replace("\n", "\r\n")),
        ("env.json", json.dumps(ENV)),
        ("env.JSON", json.dumps(ENV, indent="\t", ensure_ascii=False)),
    ],
)
def test_its_folder_its_packages_and_its_variables_go_up(name, text, encoding):
    inputs = gathered(text.encode(encoding), name=name)

    assert inputs.variables == ENV["env_vars"]
    assert inputs.runtime_env == {"pip": ["emoji"], "config": ENV["config"]}
    names = zipfile.ZipFile(io.BytesIO(inputs.archive)).namelist()
    assert names == [".gitignore", "requirements.txt"]


def test_flags_win_over_it_and_add_to_its_packages():
    text = "{working_dir: 's3://a/b.zip', env_vars: {A: a, B: b}, uv: {packages: [x], check: true}}"
    assert gathered(text).runtime_env["working_dir"] == "s3://a/b.zip"

    flags = {"working_dir": Path("app"), "requirements": [Path("app/requirements.txt")]}
    inputs = gathered(text, {"B": "mine"}, pip=["y"], **flags)

    assert inputs.variables == {"A": "a", "B": "mine"}
    assert inputs.runtime_env == {"uv": {"packages": ["x", "y", "emoji"], "check": True}}
    assert inputs.archive


def test_an_archive_and_a_conda_file_are_read_here():
    with zipfile.ZipFile("code.zip", "w") as archive:
        archive.writestr("main.py", "")
    Path("environment.yml").write_text("dependencies: [numpy]")

    inputs = gathered("{working_dir: code.zip, conda: environment.yml}")

    assert inputs.archive == Path("code.zip").read_bytes()
    assert inputs.runtime_env == {"conda": {"dependencies": ["numpy"]}}
    with pytest.raises(RayhelmError, match="no pip beside it"):
        gathered("conda: base", pip=["a"])


def test_an_empty_file_brings_nothing():
    assert not gathered("# Later.\n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- pip", "must hold one map"),
        ("pip: [a", "env:2: Invalid YAML"),
        ("pip: []\nworkingdir: .", "env:2.*Write working_dir"),
        ("env_vars:\n  VERSION: 1.10", "env:2.*Put it in quotes"),
        ("env_vars:\n  EMPTY:", "env:2.*must be text"),
        ("env_vars: {NO: a}", "must be text, not false"),
        ("env_vars: [A=b]", "must be a map"),
        ("pip: [a]\npip: [b]", "env:2"),
        ("pip: [{a: 1}]", "must be text"),
        ("pip: {pip_check: true}", "must be a list"),
        ("pip: none.txt", "env: pip: cannot read none.txt"),
        ("working_dir: none", "Cannot read .*none"),
        ("py_modules: [./lib]", "only the working directory goes up"),
        ("runtime_env: {pip: [a]}", "env:1.*one level up"),
        ("runtimeEnv: {pip: [a]}", "env:1.*one level up"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, complaint):
    with pytest.raises(RayhelmError, match=complaint):
        gathered(text)
