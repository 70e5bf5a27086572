"""Gives this pod the cluster's `packages`: from the head, from the storage, or by building them."""

from __future__ import annotations

import compileall
import os
import shutil
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from rayhelm.in_pod.packages.activation import activate
from rayhelm.in_pod.packages.head_link import HeadLink
from rayhelm.in_pod.packages.installer import InstallError, install
from rayhelm.in_pod.packages.inventory import (
    build_id,
    packages_of_image,
    platform_text,
    versions_under,
)
from rayhelm.in_pod.packages.keeping import has_storage, keep, restore
from rayhelm.in_pod.supervisor.build import Build
from rayhelm.in_pod.supervisor.notes import IMAGE_VARIABLE
from rayhelm.in_pod.supervisor.plan import HAS_SAID_WHY, NO_PACKAGES
from rayhelm.in_pod.supervisor.processes import say

_LONGEST_CAUSE = 900


def install_packages(folder: str) -> int:
    """Returns the exit code."""
    began = time.monotonic()
    try:
        how = Installation(Path(folder)).run()
    except (InstallError, OSError) as error:
        if len(cause := " ".join(str(error).split())) > _LONGEST_CAUSE:
            say(str(error))
            cause = f"{cause[: _LONGEST_CAUSE // 3]} ... {cause[-2 * _LONGEST_CAUSE // 3 :]}"
        say(f"rayhelm: {NO_PACKAGES}: {cause}")
        return HAS_SAID_WHY
    say(f"The packages were {how} in {time.monotonic() - began:.1f} s.")
    return 0


class Installation:
    def __init__(self, folder: Path) -> None:
        self._prefix, self._profile = folder / "installed", folder / "profile"
        self._id = build_id()
        self._head = HeadLink(self._id)

    def run(self) -> str:
        about = {"id": self._id, "image": os.environ[IMAGE_VARIABLE], "platform": platform_text()}
        shutil.rmtree(self._prefix, ignore_errors=True)
        order = self._head.take(self._prefix, about)
        if is_new := bool(order and not self._restore(order)):
            self._build(order)
        activate(self._prefix, self._profile)
        if is_new:
            self._try_ray()
        if not order:
            return "copied from the head"
        self._share(order, is_new=is_new)
        return "built" if is_new else "copied from the storage"

    def _pins(self, order: Any) -> list[str] | None:
        return next((each["versions"] for each in order["builds"] if each["id"] == self._id), None)

    def _in_storage(self, order: Any) -> tuple[str, str]:
        return order["owner"], f"{order['listDigest']}-{self._id}"

    def _restore(self, order: Any) -> bool:
        is_found = has_storage() and restore(*self._in_storage(order), self._prefix)
        return is_found and self._pins(order) in (None, versions_under(self._prefix))

    def _build(self, order: Any) -> None:
        if (pins := self._pins(order)) is None and order["builds"]:
            # Another image follows the first where it can, but keeps the packages that it has.
            own, first = packages_of_image(), order["builds"][0]["versions"]
            lacking = [each for each in first if each.partition("==")[0] not in own]
            with suppress(InstallError):
                return install(self._prefix, order["requirements"], lacking)
        return install(self._prefix, order["requirements"], pins or ())

    def _try_ray(self) -> None:
        """The list may have replaced a package that Ray needs."""
        shell = ["bash", "-c", '. "$0" && "$1" -c "import ray"', str(self._profile), sys.executable]
        if (done := subprocess.run(shell, stderr=subprocess.PIPE)).returncode:
            cause = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
            raise InstallError(f"with these packages, Ray cannot be imported: {cause}")

    def _share(self, order: Any, *, is_new: bool) -> None:
        """Ray starts meanwhile. But a trial ends only when its build is in the storage."""
        build = Build.snapshot_of(self._prefix)
        if order["isTrial"]:
            if is_new and has_storage():
                self._finish(order, build)
        elif not os.fork():
            with suppress(OSError):
                report = {
                    "listDigest": order["listDigest"],
                    "versions": versions_under(build.files),
                }
                is_on_head = self._head.offer(build, **report)
                if is_new:
                    self._finish(order, build)
                if not is_on_head:
                    if is_new:
                        self._head.offer(build)
                    build.discard()
            os._exit(0)

    def _finish(self, order: Any, build: Build) -> None:
        """Python's modules are compiled once here, and not in each worker while a task waits."""
        os.nice(19)
        warnings.simplefilter("ignore")
        compileall.compile_dir(build.files / "lib", quiet=2)
        if has_storage():
            keep(*self._in_storage(order), build)
