"""What this pod's Python is and has. Two pods share a build only where all of it is the same."""

from __future__ import annotations

import json
import os
import platform
import re
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

from rayhelm.in_pod.storage.layout import digest
from rayhelm.in_pod.supervisor.notes import IMAGE_VARIABLE


def site_folders() -> list[str]:
    return [each for each in sys.path if each.endswith("-packages") and Path(each).is_dir()]


def platform_text() -> str:
    return f"Python {platform.python_version()} on {platform.machine()}"


def build_id(*more: object) -> str:
    """It counts what is installed, since a tag may move and a setup command may install."""
    installed = sorted(x.name for each in site_folders() for x in Path(each).glob("*-info"))
    parts = [os.environ[IMAGE_VARIABLE], sys.executable, platform_text(), installed, *more]
    return digest(json.dumps(parts).encode())[:16]


def packages_of_image() -> dict[str, Distribution]:
    return _by_name(site_folders())


def packages_under(prefix: Path) -> dict[str, Distribution]:
    return _by_name([str(each) for each in prefix.glob("lib/*/site-packages")])


def versions_under(prefix: Path) -> list[str]:
    return sorted(f"{name}=={each.version}" for name, each in packages_under(prefix).items())


def _by_name(folders: list[str]) -> dict[str, Distribution]:
    """Of two with one name, the one that Python finds."""
    found = reversed(list(distributions(path=folders)))
    return {re.sub(r"[-_.]+", "-", name).lower(): x for x in found if (name := x.metadata["Name"])}
