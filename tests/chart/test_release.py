"""`ci/release` on a committed copy of the work tree, with the real Helms and a real registry."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile

import pytest

from rayhelm_ci import release
from rayhelm_ci.common import ROOT, ScriptError
from support.chart import HELMS, documents, template
from support.shell import run, wait_until

VERSION = release.agreed_version(ROOT)
WHEEL, PACKAGE = f"rayhelm-{VERSION}-py3-none-any.whl", f"rayhelm-{VERSION}.tgz"
PACKAGES = ["python/rayhelm", "hooks/rayhelm_hooks"]
# The real one takes seconds, and the `static` layer runs it.
STAND_IN_GENERATE = '#!/bin/sh\n[ "$1" = --check ] && ! cat "$0.stale" 2>/dev/null\n'


def committed_copy(tree, folders):
    for name in folders:
        shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "CHANGELOG.md", ".gitignore"):
        shutil.copy(ROOT / name, tree)
    (tree / "ci").mkdir()
    (tree / "ci/generate").write_text(STAND_IN_GENERATE)
    (tree / "ci/generate").chmod(0o755)
    run("git", "init", cwd=tree)
    commit(tree)
    return tree


def commit(tree):
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgSign=false"]
    run("git", "add", "--all", cwd=tree)
    run("git", *settings, "commit", "--no-verify", "--message=Copy", cwd=tree)


def files_in(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder) for path in files if path.parent.name != "__pycache__"}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if not shutil.which("docker-registry"):
        pytest.skip("needs a registry: run ci/tools docker-registry")
    config = tmp_path_factory.mktemp("registry") / "config.yaml"
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": "127.0.0.1:0"}}
    config.write_text(json.dumps(settings | {"log": {"accesslog": {"disabled": True}}}))
    command = ["docker-registry", "serve", config]
    with (log := config.with_name("log")).open("w") as file:
        server = subprocess.Popen(command, stderr=file)
    try:
        listening = r"listening on (127\.0\.0\.1:\d+)"
        found = wait_until(lambda: re.search(listening, log.read_text()), "the registry", 30, 0.05)
        yield f"oci://{found[1]}/charts"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    tree = committed_copy(tmp_path_factory.mktemp("tree"), [*PACKAGES, "charts", "docs"])
    (tree / ".git/info/exclude").write_text("*.private\n")
    (tree / release.CHART / "notes.private").touch()
    return tree


@pytest.fixture(scope="module")
def built(tree):
    (folder := tree / "dist" / VERSION).mkdir(parents=True)
    (folder / "left-by-an-earlier-build").touch()
    assert release.main([], tree) == 0
    return folder


def sums_of(folder):
    return dict(line.split("  ")[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_folder_has_the_two_packages_and_their_checksums(built):
    assert {path.name for path in built.iterdir()} == {WHEEL, PACKAGE, "SHA256SUMS"}
    assert sums_of(built) == {name: sha256(built / name) for name in (WHEEL, PACKAGE)}


def test_the_chart_package_has_its_readme_and_code_but_no_test_and_no_ignored_file(built):
    with tarfile.open(built / PACKAGE) as package:
        names = {name.removeprefix("rayhelm/") for name in package.getnames()}
    assert {"README.md", "charts/rayhelm-code/files/operator.tar.bz2"} <= names
    assert [name for name in names if name.startswith(("tests/", "notes."))] == []


def test_the_wheel_has_every_file_and_runs_outside_the_checkout(tree, built, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv")
    install = [sys.executable, "-m", "uv", "pip", "install", "--offline", "--no-cache", "--no-deps"]
    run(*install, "--python", venv, built / WHEEL)
    [site] = venv.glob("lib/*/site-packages")
    for package in PACKAGES:
        assert files_in(site / package.partition("/")[2]) == files_in(tree / package)

    # This lends the dependencies. Python reads no .pth file there, so the checkout stays unseen.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    outside = {"cwd": tmp_path, "env": {"PATH": str(venv / "bin")}}
    assert str(site) in run("python", "-c", "import rayhelm; print(rayhelm)", **outside).stdout
    assert run("kubectl-rayhelm", "--version", **outside).stdout == f"rayhelm {VERSION}\n"
    assert run("kubectl_complete-rayhelm", "vali", **outside).stdout.startswith("validate\t")
    # Only a data file knows the fields of a pod.
    values = "podDefaults: {podConfig: {spec: {hostNetwork: 7}}}"
    done = run("rayhelm", "validate", "-", input=values, check=False, **outside)
    assert (done.returncode, "hostNetwork" in done.stdout) == (1, True)


def test_a_pushed_chart_comes_back_whole_and_is_never_replaced(tree, built, registry, tmp_path):
    push = ["--push", registry, "--plain-http"]
    assert release.main(push, tree) == 0
    pushed = sums_of(built)[PACKAGE]
    with pytest.raises(ScriptError, match=f"already has version {VERSION}"):
        release.main(push, tree)

    chart, flags = f"{registry}/rayhelm", ["--version", VERSION, "--plain-http"]
    for helm in HELMS:
        (folder := tmp_path / helm).mkdir()
        run(helm, "pull", chart, *flags, "--destination", folder)
        assert sha256(folder / PACKAGE) == pushed
        rendered = template({}, *flags, helm=helm, chart=chart, carried=True).stdout
        kinds = {each.get("kind") for each in documents(rendered)}
        assert {"RayCluster", "Deployment", "ConfigMap"} <= kinds


def test_a_dirty_tree_stale_files_and_versions_that_disagree_are_refused(tmp_path):
    tree = committed_copy(tmp_path, ["charts", "docs"])

    def refusal():
        with pytest.raises(ScriptError) as caught:
            release.main([], tree)
        assert not (tree / "dist").exists()
        return str(caught.value)

    (tree / "ci/generate.stale").write_text("values.md is stale. Run ci/generate.")
    assert "Commit or remove:\n?? ci/generate.stale" in refusal()
    commit(tree)
    assert "values.md is stale. Run ci/generate." in refusal()

    project = tree / "pyproject.toml"
    project.write_text(project.read_text().replace(f'version = "{VERSION}"', 'version = "99.0.0"'))
    assert "Commit or remove:\n M pyproject.toml" in refusal()
    commit(tree)
    assert refusal().splitlines()[:4] == [
        "pyproject.toml has version 99.0.0. Make these agree with it:",
        f"  charts/rayhelm/Chart.yaml: version is {VERSION}",
        f"  charts/rayhelm/Chart.yaml: appVersion is {VERSION}",
        f"  CHANGELOG.md: the newest version is {VERSION}",
    ]
    assert f"docs/install.md: an example's version is {VERSION}" in refusal()


def test_a_registry_that_is_no_oci_address_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        release.main(["--push", "registry.example/charts"], tmp_path)
    assert "is not like oci://registry.example/charts" in capsys.readouterr().err
