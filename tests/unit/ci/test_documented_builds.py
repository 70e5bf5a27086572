"""Without a platform, `docker build` on an Arm Mac makes an image that amd64 nodes cannot run."""

import re

from support.release import ROOT


def test_every_documented_docker_build_names_its_platform():
    pages = [ROOT / "README.md", ROOT / "Dockerfile", *(ROOT / "docs").glob("*.md")]
    pages += (ROOT / "charts/rayhelm/templates").rglob("*.t[px][lt]")
    builds = [line for page in pages for line in re.findall(r"docker build .*", page.read_text())]
    assert builds
    assert [line for line in builds if "--platform" not in line] == []
