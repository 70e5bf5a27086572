"""How soon the Python API and the commands answer. The clusters and records are STAND-INS."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import rayhelm
from rayhelm.api.model import History
from rayhelm.api.run import LOG_BYTES
from rayhelm.clients.kube import RAYCLUSTERS
from rayhelm_ci.bench.jobs.history import write_records
from rayhelm_ci.bench.operator.lab import Lab
from rayhelm_ci.common import ROOT, run

# A namespace's clusters, and the finished runs of the first, each with a full log.
_SIZES = {"small": (1, 5), "large": (50, History().runs)}
_IMPORT = "import time; t = time.monotonic(); import rayhelm; print(time.monotonic() - t)"


def measure(lab: Lab) -> None:
    for _ in lab.repeats():
        lab.record("import", "rayhelm, Python", float(run(sys.executable, "-c", _IMPORT)))
    for size, (clusters, records) in _SIZES.items():
        with lab.namespace() as namespace:
            _fill(lab, namespace, clusters, records)
            for (call, way), act in _calls(namespace).items():
                for _ in lab.repeats():
                    began = time.monotonic()
                    act()
                    lab.record(f"{call}, {size}", f"rayhelm, {way}", time.monotonic() - began)


def _fill(lab: Lab, namespace: str, clusters: int, records: int) -> None:
    types = [{"name": f"type-{number}"} for number in range(5)]
    for number in range(clusters):
        metadata = {"name": f"cluster-{number}", "namespace": namespace}
        made = lab.kube.create(RAYCLUSTERS, RAYCLUSTERS.manifest(metadata, {"podTypes": types}))
        lab.kube.set_status(made, {"phase": "Running", "podTypes": types})
    write_records(lab, namespace, range(records), LOG_BYTES)


def _calls(namespace: str) -> dict[tuple[str, str], Callable[[], object]]:
    cluster = rayhelm.cluster("cluster-0", namespace=namespace)

    def command(name: str) -> Callable[[], object]:
        words = [sys.executable, "-m", "rayhelm", name, "-n", namespace]
        return partial(subprocess.run, words, check=True, capture_output=True)

    return {
        ("status", "Python"): cluster.status,
        ("status", "command"): command("status"),
        ("jobs", "Python"): lambda: [each.state for each in cluster.runs()],
        ("jobs", "command"): command("jobs"),
        ("submit", "Python"): partial(cluster.submit, "true"),
        ("submit a folder", "Python"): partial(cluster.submit, "true", working_dir=ROOT / "docs"),
    }
