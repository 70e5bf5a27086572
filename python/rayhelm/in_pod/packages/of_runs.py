"""Shares what Ray builds for `pip` or `uv` in a runtime environment. It runs in Ray's agent.

Ray's own code makes the first build, so the keys mean what they mean to Ray. Whatever goes wrong
here ends in that code too.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import threading
from contextlib import ExitStack, closing, suppress
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from rayhelm.in_pod.packages.head_link import HeadLink
from rayhelm.in_pod.packages.inventory import build_id, packages_under
from rayhelm.in_pod.supervisor.build import Build

_WORKING_DIR = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"
# Another pod may have other files there.
_LOCAL_PATH = re.compile(r"(^|[\s=@])(-\w)?['\"]?(/|\.\.?(/|$)|~/|file:(?!/*\$\{RAY_RUNTIME_ENV_))")
# A wheel from an index says manylinux or musllinux. This one was compiled here, for this machine.
_COMPILED_HERE = re.compile(r"^Tag: .*-linux_", re.MULTILINE)


async def share_environment(processor: Any) -> None:
    """Does the work of one of Ray's `PipProcessor` and `UvProcessor`."""
    folder, log = Path(processor._target_dir), processor._logger
    key, has_turn = key_of(folder, processor._runtime_env), False
    with ExitStack() as stack:
        head = stack.enter_context(closing(HeadLink(key or "")))
        try:
            if key and not (has_turn := bool(await asyncio.to_thread(head.take, folder))):
                log.info("Copied these packages from the head.")
                return
        except (OSError, ValueError) as error:
            log.info("These packages cannot be copied from the head: %s", error)
        await processor._run()
        with suppress(OSError, ValueError):
            if has_turn and (build := await asyncio.to_thread(_snapshot, folder)):
                stack.pop_all()
                threading.Thread(target=_offer, args=[head, build], daemon=True).start()


def key_of(folder: Path, runtime_env: Any) -> str | None:
    """None where each pod must build its own. The folder's name is Ray's digest of the list."""
    config = runtime_env.get("pip") or runtime_env.get("uv")
    parts = config.values() if isinstance(config, dict) else [config]
    lines = [str(line) for part in parts if isinstance(part, list) for line in part]
    variables = {**os.environ, **(runtime_env.get("env_vars") or {})}
    lines += [text for name, text in variables.items() if name.endswith("_FIND_LINKS")]
    if any(_LOCAL_PATH.search(line) for line in lines if not line.startswith("#")):
        return None
    of_pod = sorted(each for each in os.environ.items() if each[0].startswith(("PIP_", "UV_")))
    files = runtime_env.get("working_dir") if _WORKING_DIR in "".join(lines) else None
    return build_id(str(folder), of_pod, files)


def is_portable(package: Distribution) -> bool:
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    wheel, is_editable = package.read_text("WHEEL"), origin.get("dir_info", {}).get("editable")
    return bool(wheel and not _COMPILED_HERE.search(wheel) and not is_editable)


def _snapshot(folder: Path) -> Build | None:
    prefix = folder / "virtualenv"
    has_editable = any(prefix.glob("lib/*/site-packages/*.egg-link"))
    if has_editable or not all(map(is_portable, packages_under(prefix).values())):
        return None
    return Build.snapshot_of(folder)


def _offer(head: HeadLink, build: Build) -> None:
    with suppress(OSError):
        if head.offer(build):
            return
    build.discard()
