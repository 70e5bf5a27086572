"""Keeps a build in the cluster's `storage`, where it outlives the head."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

from rayhelm.in_pod.storage.layout import DAYS_FILE, SETTINGS_VARIABLE, Settings, packages_key
from rayhelm.in_pod.storage.stores import Bucket, Claim, cause_of, open_store
from rayhelm.in_pod.supervisor.build import Build
from rayhelm.in_pod.supervisor.processes import say

_PART_BYTES = 2**20


def has_storage() -> bool:
    return SETTINGS_VARIABLE in os.environ


def restore(owner: str, name: str, target: Path) -> bool:
    """Returns whether the storage had it."""
    store, key = _open()[0], packages_key(owner, name)
    try:
        if not store.names(key.rpartition("/")[0]):
            return False
        build = Build.new_in(target.parent)
        with build.unpacking(subprocess.PIPE) as tar, store.reading(key) as file:
            shutil.copyfileobj(file, tar, _PART_BYTES)
        build.move_files_to(target)
    except Exception as error:  # Each cloud's library has errors of its own.
        say(f"The packages cannot be read from the storage: {cause_of(error)}.")
        return False
    return True


def keep(owner: str, name: str, build: Build) -> None:
    (store, settings), key = _open(), packages_key(owner, name)
    try:
        with store.writing(key) as file, build.packing(subprocess.PIPE) as tar:
            assert tar.stdout
            shutil.copyfileobj(tar.stdout, file, _PART_BYTES)
        # A RayService's clusters share one folder, which none of their heads marks for pruning.
        if owner != settings.cluster:
            store.write(f"{owner}/{DAYS_FILE}", f"{settings.default_days}\n".encode())
    except Exception as error:
        say(f"The packages cannot be written to the storage: {cause_of(error)}.")


def _open() -> tuple[Claim | Bucket, Settings]:
    settings = Settings(**json.loads(os.environ[SETTINGS_VARIABLE]))
    return open_store(settings.root, settings.namespace), settings
