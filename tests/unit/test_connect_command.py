import argparse
import platform
import sys
import venv
from importlib.metadata import version

import pytest

from rayhelm.cli import connect
from rayhelm.cli.versions import Local, mismatch, probe

JOB = ["ray", "job", "submit", "-n", "x", "--", "python", "a.py"]


@pytest.mark.parametrize("words", [["demo", "-n", "ml"], ["-n", "ml", "demo"]])
@pytest.mark.parametrize("command", [[], JOB])
def test_a_command_keeps_its_own_flags_and_dashes(words, command):
    parser = argparse.ArgumentParser()
    connect.add_arguments(parser)
    args = parser.parse_args([*words, "--", *command] if command else words)
    assert (args.name, args.namespace, connect.command_of(args)) == ("demo", "ml", command)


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
