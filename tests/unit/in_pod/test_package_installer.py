"""The real uv and the real pip, with this Python as the image's."""

import os
import subprocess
import sys
import zipfile

import pytest

from rayhelm.in_pod.packages.installer import InstallError, install
from rayhelm.in_pod.packages.inventory import packages_under, versions_under
from rayhelm.in_pod.packages.of_runs import is_portable, key_of
from support.wheels import wheel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is for pods")


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in [each for each in os.environ if each.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["uv", "pip"])
def build(request, tmp_path, monkeypatch):
    """Installs lines from the wheels in `tmp_path`, and returns the versions."""
    monkeypatch.setattr("rayhelm.in_pod.packages.installer._PIP_FILES", ())
    monkeypatch.setenv("PIP_CONFIG_FILE" if request.param == "pip" else "UV_NO_CONFIG", "1")

    def run(*lines, pins=()):
        install(tmp_path / "built", ["--no-index", f"-f {tmp_path}", *lines], pins)
        for package in packages_under(tmp_path / "built").values():
            assert package.read_text("INSTALLER").strip() == request.param
        return versions_under(tmp_path / "built")

    return run


def test_the_images_packages_stay_where_they_fit_and_pins_hold(build, tmp_path):
    wheel(tmp_path, "greeting", "1.0", "tone", "ray", "pyyaml", "pathspec>=99")
    for name, version in [("tone", "1.0"), ("tone", "2.0"), ("pyyaml", "99"), ("pathspec", "99")]:
        wheel(tmp_path, name, version)

    assert build("greeting", pins=["tone==1.0"]) == ["greeting==1.0", "pathspec==99", "tone==1.0"]

    commands = sorted((tmp_path / "built/bin").iterdir())
    assert [x.name for x in commands] == ["greeting-version", "pathspec-version", "tone-version"]
    assert commands[0].read_text().startswith(f"#!{sys.executable}\n")
    subprocess.run([sys.executable, "-c", "import pathspec; pathspec.PathSpec"], check=True)


def test_another_ray_is_refused(build, tmp_path):
    wheel(tmp_path, "ray", "2.9.0")
    wheel(tmp_path, "old", "1.0", "ray<2.10")

    with pytest.raises(InstallError, match=r"The image has Ray 2\.61\.0"):
        build("old")


def test_a_missing_package_is_named(build):
    with pytest.raises(InstallError, match="nowhere"):
        build("nowhere")


def test_what_was_compiled_for_one_machine_is_not_shared(tmp_path):
    site = tmp_path / "lib/python3/site-packages"
    for name, tag in [("here", "py3-none-linux_x86_64"), ("there", "py3-none-manylinux1_x86_64")]:
        zipfile.ZipFile(wheel(tmp_path, name, "1", tag=tag)).extractall(site)

    assert {name: is_portable(x) for name, x in packages_under(tmp_path).items()} == {
        "here": False,
        "there": True,
    }


@pytest.mark.parametrize(
    ("line", "is_shared"),
    [
        *((x, True) for x in ("a==1", "-i https://${TOKEN}@example.test/", "a @ https://x.test/a")),
        ("-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/list.txt", True),
        *((x, False) for x in ("/wheels/a.whl", "-r/list.txt", "--find-links=/w", "a @ file:///a")),
    ],
)
def test_a_run_that_names_a_pods_own_files_builds_on_each_pod(
    tmp_path, monkeypatch, line, is_shared
):
    monkeypatch.setenv("RAYHELM_IMAGE", "ray")
    assert bool(key_of(tmp_path, {"pip": {"packages": [line]}})) == is_shared


def test_pods_with_another_image_or_index_share_nothing(tmp_path, monkeypatch):
    keys = set()
    for name, value in [("RAYHELM_IMAGE", "a"), ("RAYHELM_IMAGE", "b"), ("PIP_INDEX_URL", "c")]:
        monkeypatch.setenv(name, value)
        keys.add(key_of(tmp_path, {"pip": {"packages": ["a"]}}))
    assert len(keys) == 3
