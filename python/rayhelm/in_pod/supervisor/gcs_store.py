"""Around `main`, in a head that keeps its GCS on a claim.

The *store* is one session's RocksDB, in /mnt/CLAIM/sessions/SESSION. A *verdict* says why it is of
no use, and the operator takes the word in its brackets for the reason.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from rayhelm.in_pod.supervisor.main import main as supervise
from rayhelm.in_pod.supervisor.node import Node
from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.in_pod.supervisor.processes import Process, say

_LOCK_SECONDS = 60
_FATAL_FOR_ROCKSDB = r"^\[[^]]* C \d+ \d+\].*RocksDB.*"


def main(plan: Plan, login: str) -> NoReturn:
    supervise(plan, login, NodeWithStore)


class NodeWithStore(Node):
    def __init__(self) -> None:
        super().__init__()
        self._store = Path(os.environ["RAY_gcs_storage_path"])  # noqa: SIM112
        self._disk = self._store.parents[1]
        try:
            self._lock()
            # No earlier session comes back.
            for other in set(self._store.parent.glob("*")) - {self._store}:
                shutil.rmtree(other)
            self._store.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            _end(self._verdict_on(str(error)))

    def find_raylet(self) -> Process | None:
        if raylet := super().find_raylet():
            self._check_identity(raylet.flag("--cluster-id="))
        # `ray start` would go on dialling a GCS that has ended.
        elif verdict := self._verdict():
            _end(verdict)
        return raylet

    def last_errors(self, name: str) -> list[str]:
        verdict = self._verdict()
        return [verdict] if verdict else super().last_errors(name)

    def _lock(self) -> None:
        """Until this process ends. A head that was deleted by force may still be running."""
        file = os.open(self._disk / "lock", os.O_CREAT | os.O_RDWR, 0o666)
        for tries in range(20 * _LOCK_SECONDS):
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not tries:
                say("rayhelm: waiting for the last head to close the store")
            time.sleep(0.05)
        raise OSError("another head still has it open")

    def _check_identity(self, cluster_id: str) -> None:
        """RocksDB passes over a log that it cannot read, and Ray then starts as a new cluster."""
        file = self._store / "cluster-id"
        try:
            if not (first := file.exists() and file.read_text(errors="replace")):
                file.write_text(cluster_id)
            elif first != cluster_id:
                _end(self._verdict_on("Corruption: the cluster's records are gone"))
        except OSError as error:
            _end(self._verdict_on(str(error)))

    def _verdict(self) -> str:
        if self.search_log("gcs_server", "Unsupported GCS storage type"):
            version = re.search(r"version (\S+)", subprocess.getoutput("ray --version"))
            ray = f"Ray {version[1]}" if version else "a Ray"
            why = f"has {ray}, which is too old for faultTolerance.volume"
            return f"rayhelm: [RayTooOld] {why}. Use a newer image, or faultTolerance.redis."
        fatal = self.search_log("gcs_server", _FATAL_FOR_ROCKSDB)
        if not fatal:
            return ""
        error = re.search(r"(Corruption|IO error|NotFound|Invalid argument|RocksDB): .*", fatal[0])
        return self._verdict_on(error[0] if error else fatal[0][-200:])

    def _verdict_on(self, error: str) -> str:
        error = error.replace(f"{self._store}/", "").strip()
        if re.search("No space left|quota exceeded", error):
            why = "[StoreFull] has no room left on its volume. Raise faultTolerance.volume.size"
        elif re.search("Corruption|corrupt|NotFound|No such file", error):
            why = f"[StoreDamaged] found its store damaged ({error[:200]}). Restore the files"
        else:
            fix = "Let the head's user write there" if "denied" in error else "Check the volume"
            why = f"[StoreUnusable] cannot use its store ({error[:200]}). {fix}"
        afresh = f"run `kubectl delete pvc {self._disk.name}`, which ends all workers and actors"
        return f"rayhelm: {why}, or {afresh}."


def _end(verdict: str) -> NoReturn:
    say(verdict)
    os._exit(1)
