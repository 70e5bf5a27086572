"""Which files the chart carries, in what form, and how a pod runs them."""

import ast
import bz2
import io
import os
import sys
import tarfile
from pathlib import Path

import pytest

from rayhelm.manifests.stripping import stripped
from rayhelm_ci.generate.__main__ import stale_files
from rayhelm_ci.generate.code import FOLDER, archive, programs
from rayhelm_ci.generate.sources import Sources
from support.release import CHART, ROOT
from support.shell import run

ARCHIVES = sorted((CHART / FOLDER).glob("*.tar.bz2"))
NOT_IN_THE_STOCK_IMAGE = ["kubernetes", "websocket", "socks"]
AWKWARD = '''"""A module."""
é = "# no comment"  # é
def alone():
    """Two
    lines."""
def inline(): """Stays."""
class Twice:
    """One."""
    "Two."
def text():
    "Stays too."; return """a
# line\x0c\u2028
"""
'''


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def files_of(path):
    with tarfile.open(path) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar}


def launch(folder, packed, *arguments, without=()):
    """Runs the launcher as a pod does, in an image that lacks some packages."""
    (folder / "launch.py").write_bytes((CHART / FOLDER / "launch.py").read_bytes())
    (folder / "code.tar.bz2").write_bytes(packed)
    hide = f"import sys; sys.modules.update(dict.fromkeys({list(without)}))"
    site = write(folder / "site", {"sitecustomize.py": hide})
    env = {"PATH": os.environ["PATH"], "TMPDIR": str(folder), "PYTHONPATH": str(site)}
    env["HOME"] = str(folder)
    return run(sys.executable, folder / "launch.py", *arguments, env=env, check=False)


def meaning(text):
    """The syntax tree with its positions, less bare constants and the types of signatures."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns = None
        if isinstance(getattr(node, "body", None), list):
            node.body = [
                each
                for each in node.body
                if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
            ]
    return ast.dump(tree), [each.lineno for each in ast.walk(tree) if hasattr(each, "lineno")]


def test_stripping_keeps_the_meaning_and_the_line_numbers_of_all_that_is_carried():
    assert meaning(stripped(AWKWARD)) == meaning(AWKWARD)
    assert not any(word in stripped(AWKWARD) for word in ("A module", "# é", "lines", "One", "Two"))
    carried = {name: text for path in ARCHIVES for name, text in files_of(path).items()}
    assert len(carried) > 50
    for name, content in carried.items():
        source = ROOT / ("hooks" if name.startswith("rayhelm_hooks") else "python") / name
        if name.endswith(".py"):
            assert meaning(content) == meaning(source.read_bytes()), name
        else:
            assert content == source.read_bytes(), name


def test_a_module_that_reads_its_docstring_keeps_it():
    assert stripped('"""Usage."""\nprint(__doc__)  # why\n') == '"""Usage."""\nprint(__doc__)\n'


def test_a_program_gets_what_it_imports_and_the_data_of_those_packages(tmp_path):
    needed = {
        "app/__init__.py": "import app.by_parent",
        "app/by_parent.py": "import json",
        "app/main.py": 'def late():\n    from .deep import leaf\nif __name__ == "__main__": late()',
        "app/deep/__init__.py": "",
        "app/deep/leaf.py": "from ..main import late",
        "app/deep/templates/start.j2": "# data keeps its comments",
    }
    unneeded = ["app/unused.py", "app/other/__init__.py", "app/other/data.txt", "app/py.typed"]
    unneeded += ["app/deep/leaf.pyi", "app/.DS_Store", "app/__pycache__/main.cpython-311.pyc"]
    sources = Sources([write(tmp_path, needed | dict.fromkeys(unneeded, ""))])

    assert sources.runnable("app") == ["app.main"]
    found = sources.needed_by(["app.main"])
    assert list(found) == sorted(needed)
    assert found["app/deep/templates/start.j2"] == b"# data keeps its comments"


def test_no_pod_gets_the_command_line_and_no_hook_gets_the_operator():
    for path in ARCHIVES:
        parts = {Path(name).with_suffix("").parts[1] for name in files_of(path)}
        assert "convert" not in parts
        assert ("operator" in parts) == (path.name == "operator.tar.bz2")
        assert "rayhelm/clients/kube/forward.py" not in files_of(path)


def test_a_module_goes_only_to_the_pods_that_run_it():
    wanted = {
        "validation/rules/release": ["preflight"],
        "validation/rules/jobs": ["preflight"],
        "clients/kube/watcher": ["operator"],
        "clients/kube/membership": ["operator"],
        "clients/kube/client": ["operator", "preflight", "cleanup"],
        "validation/rules/chart_sizes": [],
    }
    carried = programs()
    assert wanted == {
        module: [name for name, files in carried.items() if f"rayhelm/{module}.py" in files]
        for module in wanted
    }


def test_an_archive_does_not_depend_on_the_checkout(tmp_path):
    files = {"app/__init__.py": "import app.b\n", "app/b.py": "x = '''\n'''\n"}
    windows = {name: text.replace("\n", "\r\n") for name, text in reversed(files.items())}
    one, other = write(tmp_path / "one", files), write(tmp_path / "other", windows)
    (other / "app/b.py").chmod(0o700)
    os.utime(other / "app/b.py", (5, 5))
    packed = [archive(Sources([folder]).needed_by(["app"])) for folder in (one, other)]
    assert packed[0] == packed[1]
    with tarfile.open(fileobj=io.BytesIO(packed[0])) as tar:
        assert {(entry.mtime, entry.uid, entry.uname) for entry in tar} == {(0, 0, "")}


def test_an_archive_is_stale_by_its_files_and_not_by_its_compressor(tmp_path):
    fresh = archive({"a.py": b"new"})
    present = {
        "recompressed": bz2.compress(bz2.decompress(fresh), 1),
        "old": archive({"a.py": b"old"}),
        "cut": fresh[:-20],
        "unwanted": fresh,
    }
    for name, content in present.items():
        (tmp_path / f"{name}.bz2").write_bytes(content)
    wanted = {tmp_path / f"{name}.bz2": fresh for name in ("recompressed", "old", "cut", "absent")}
    stale = [path.stem for path in stale_files(wanted, tmp_path.iterdir())]
    assert stale == ["absent", "cut", "old", "unwanted"]


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.name)
def test_all_that_is_carried_imports_from_its_archive_alone(tmp_path, path):
    files = files_of(path)
    modules = [name[:-3].removesuffix("/__init__") for name in files if name.endswith(".py")]
    # A pod reads no kubeconfig.
    modules = [
        name for name in modules if not name.endswith(("__main__", "clients/kube/kubeconfig"))
    ]
    files["probe.py"] = f"""
import importlib
for name in {modules}:
    assert "rayhelm-code" in importlib.import_module(name.replace("/", ".")).__file__, name
""".encode()
    done = launch(tmp_path, archive(files), "probe", without=NOT_IN_THE_STOCK_IMAGE)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("package", ["grpc", "pydantic", "prometheus_client"])
def test_a_missing_package_is_one_line_that_names_the_way_out(tmp_path, package):
    packed = (CHART / FOLDER / "operator.tar.bz2").read_bytes()
    done = launch(tmp_path, packed, "rayhelm", "operator", "--help", without=[package])
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"its package {package} is missing" in line
    assert "operator.image" in line


def test_a_program_gets_its_arguments_and_gives_its_exit_code_after_a_restart_too(tmp_path):
    first = archive({"app.py": b"import sys; print(sys.argv[1:]); sys.exit(7)", "old.py": b""})
    done = launch(tmp_path, first, "app", "-c", "two words")
    assert (done.returncode, done.stdout) == (7, "['-c', 'two words']\n")

    done = launch(tmp_path, archive({"app.py": b"\n\nimport rayhelm.absent"}), "app")
    assert 'app.py", line 3' in done.stderr
    assert "operator.image" not in done.stderr
    assert not (tmp_path / "rayhelm-code/old.py").exists()
