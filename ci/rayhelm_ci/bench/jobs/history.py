"""What finished records cost. They are STAND-INS, written to the real API server by this script."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from rayhelm.api import run_marks as marks
from rayhelm.api.model import History
from rayhelm.api.run import LOG_BYTES
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import RAYRUNS
from rayhelm_ci.bench.operator import usage
from rayhelm_ci.bench.operator.lab import Lab, wait_until
from rayhelm_ci.bench.operator.operator_process import OperatorProcess
from rayhelm_ci.common import ScriptError, run

RECORDS = 10_000
_KEPT = History()
_LINE = "epoch 1: loss 0.25\n"


def measure(lab: Lab) -> None:
    with lab.namespace() as namespace:
        before = _operators_peak(lab, namespace)
        write_records(lab, namespace, range(_KEPT.runs), LOG_BYTES)
        command = [sys.executable, "-m", "rayhelm", "jobs", "-n", namespace, "-o", "json"]
        for _ in lab.repeats():
            began = time.monotonic()
            listed = len(json.loads(run(*command))["runs"])
            lab.record(f"list {listed}, seconds", "rayhelm jobs", time.monotonic() - began)
        write_records(lab, namespace, range(_KEPT.runs, RECORDS), 1024)
        added = _operators_peak(lab, namespace) - before
        if len(lab.kube.list(RAYRUNS, namespace, f"{marks.CLUSTER}=cluster-1")) != _KEPT.runs:
            raise ScriptError("The operator has removed records that it should keep.")
        lab.record(f"{RECORDS} records, MiB", "rayhelm operator", added)


def _operators_peak(lab: Lab, namespace: str) -> float:
    """Once it has been through all records, as the removal of an expired one shows."""
    write_records(lab, namespace, range(-1, 0), 0, age_days=2 * _KEPT.days)
    operator = OperatorProcess(lab, namespace, "operator", f"--namespace={namespace}")
    try:
        wait_until(lambda: not lab.kube.get(RAYRUNS, namespace, "run--1"), "a sweep", interval=1)
        return usage.peak_mib(operator)
    finally:
        operator.end()


def write_records(
    lab: Lab, namespace: str, numbers: range, log_bytes: int, age_days: int = 0
) -> None:
    ended = int(time.time()) - age_days * 86400
    times = dict.fromkeys(("queued", "started", "ended"), timestamp(ended))
    status = {
        "state": "Succeeded",
        "exitCode": 0,
        "log": _LINE * (log_bytes // len(_LINE)),
        **times,
    }
    limits = {marks.FINISHED: ended, marks.KEEP_DAYS: _KEPT.days, marks.KEEP_RUNS: _KEPT.runs}

    def write(number: int) -> None:
        cluster = f"cluster-{number // _KEPT.runs}"
        own = {marks.CLUSTER: cluster, **{key: str(value) for key, value in limits.items()}}
        metadata = {"name": f"run-{number}", "namespace": namespace, "labels": own}
        spec = {"cluster": cluster, "entrypoint": "python train.py"}
        record = lab.kube.create(RAYRUNS, RAYRUNS.manifest(metadata, spec))
        lab.kube.set_status(record, status, kind=RAYRUNS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, numbers))
