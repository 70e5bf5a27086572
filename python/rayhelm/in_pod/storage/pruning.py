"""Removes old files from a claim, also those of clusters that have gone."""

from __future__ import annotations

import shutil
import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.storage.layout import DAYS_FILE, Settings
from rayhelm.in_pod.supervisor.notes import read_note

_DAY_SECONDS = 24 * 3600


def history_days(settings: Settings) -> int:
    """As the spec has it now. It can change while the head runs."""
    spec = read_note(Path(settings.spec_file))
    return int(spec.get("history", {}).get("days", settings.default_days))


def prune(namespace: Path) -> None:
    """Each cluster's by its own days, and a job's log only as a whole."""
    for days_file in list(namespace.glob(f"*/{DAYS_FILE}")):
        # Other heads do the same, perhaps just now.
        with suppress(OSError, ValueError):
            # At least a day, since a run that goes on needs its folder.
            oldest = time.time() - max(int(days_file.read_text()), 1) * _DAY_SECONDS
            _prune_cluster(days_file, oldest)


def _prune_cluster(days_file: Path, oldest: float) -> None:
    cluster = days_file.parent
    for session in [each for each in cluster.iterdir() if each.is_dir()]:
        for folder in list(session.iterdir()):
            if all(each.stat().st_mtime < oldest for each in (folder, *folder.glob("*"))):
                shutil.rmtree(folder, ignore_errors=True)
        if not any(session.iterdir()):
            session.rmdir()
    if list(cluster.iterdir()) == [days_file] and days_file.stat().st_mtime < oldest:
        days_file.unlink()
        cluster.rmdir()
