"""STAND-INS: clusters, services and runs with a made-up status, in the real API server.

No operator acts on them, and they have no pods. Each carries the label `stand-in=true`.
"""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from rayhelm.api import labels, run_marks
from rayhelm.api.bill import DAYS_KEPT
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import EVENTS, LEASES, RAYCLUSTERS, RAYRUNS, RAYSERVICES, Json, Kind, Kube

LABEL = {"stand-in": "true"}
_QUOTAS = Kind("v1", "ResourceQuota", "resourcequotas")
_DAY = 86400
_PRICES = {"head": 0.2, "cpu": 0.38, "gpu": 3.06}
_NAMES = ("training", "batch", "chat", "notebooks", "etl", "tuning", "nightly")
_USERS = ("ci", "research", "schedule", "workflows")
_JOBS = {
    "train": "python train.py --epochs 40 --lr 0.0003",
    "evaluate": "python evaluate.py --split test",
    "embed": "python embed.py --input s3://corpus/shard-*",
}
_ENDS = [
    *[("Succeeded", 0, "It succeeded.")] * 7,
    ("Failed", 1, "It failed with exit code 1."),
    ("Stopped", 130, "It was stopped by research."),
    ("TimedOut", 124, "It ran for longer than its 240 minutes."),
]
_LINE = "\x1b[36m(Trainer pid=412)\x1b[0m epoch {0:3}  loss {1:.4f}  lr 0.0003  1,840 samples/s\n"


def hold_namespace(kube: Kube, namespace: str) -> None:
    """Keeps real operators and pods out, and makes it look as if an operator served it."""
    lease = {
        "holderIdentity": "stand-in",
        "leaseDurationSeconds": 7 * _DAY,
        "renewTime": timestamp(time.time() + 7 * _DAY).replace("Z", ".000000Z"),
    }
    for name in (labels.OPERATOR_LEASE, labels.SERVICES_LEASE, labels.RUNS_LEASE):
        kube.create(LEASES, LEASES.manifest(_metadata(namespace, name), lease))
    kube.create(_QUOTAS, _QUOTAS.manifest(_metadata(namespace, "no-pods"), {"hard": {"pods": 0}}))


def fill(kube: Kube, namespace: str, clusters: int, runs_each: int) -> None:
    """The first few clusters each show another state. Each has a month's bill."""
    hold_namespace(kube, namespace)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: StandIn(kube, namespace, n).write(runs_each), range(clusters)))


@dataclass
class StandIn:
    kube: Kube
    namespace: str
    number: int
    now: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.dice = random.Random(self.number)
        lap, place = divmod(self.number, len(_NAMES))
        self.role = _NAMES[place]
        self.name = f"{self.role}-{lap}" if lap else self.role
        self._claims: dict[str, float] = defaultdict(float)

    def write(self, runs: int) -> None:
        for serial in range(runs):
            self._write_run(serial, left=runs - serial)
        is_service = self.role == "chat"
        kind = RAYSERVICES if is_service else RAYCLUSTERS
        config = {"applications": [{"name": "chat", "import_path": "chat:app"}]}
        spec = {"serve": {"config": config}} if is_service else {}
        made = self._create(kind, self.name, spec, self._status() | self._peculiarities())
        if self.name == self.role:
            self._write_events(kind, made)

    def _create(self, kind: Kind, name: str, spec: Json, status: Json, **tags: str) -> Json:
        made = self.kube.create(kind, kind.manifest(_metadata(self.namespace, name, tags), spec))
        return self.kube.set_status(made, {"observedGeneration": 1} | status, kind=kind)

    def _status(self) -> Json:
        has_pods = self.role not in ("notebooks", "nightly", "etl")
        ready = {
            "cpu": self.dice.randint(2, 24) * has_pods,
            "gpu": self.dice.randint(1, 4) * has_pods,
        }
        limits = {"cpu": 40, "gpu": 4}
        pods = {"head": int(has_pods), **ready}
        rates = [{"podType": x, "pods": pods[x], "idle": 0, "price": _PRICES[x]} for x in pods]
        days = [self._day(self.now - age * _DAY) for age in reversed(range(DAYS_KEPT))]
        return {
            "phase": "Running",
            "head": {"pod": f"{self.name}-head-x7k2p", "ready": True} if has_pods else {},
            "rayVersion": "2.61.0",
            "pythonVersion": "3.11.13",
            "workers": {"ready": sum(ready.values()), "maxWorkers": sum(limits.values())},
            "podTypes": [
                {"name": x, "ready": ready[x], "maxWorkers": limits[x], "cost": _PRICES[x]}
                for x in ready
            ],
            "bill": {"since": self.now, "prices": "Set", "rates": rates, "days": days},
        }

    def _day(self, moment: float) -> Json:
        date, is_weekend = timestamp(moment)[:10], time.gmtime(moment).tm_wday > 4
        gpu_hours = self.dice.uniform(1, 3 if is_weekend else 8) + self._claims[date] / 2
        hours = {"head": 24, "cpu": self.dice.uniform(10, 60), "gpu": gpu_hours}
        idle = {"head": 0.55, "cpu": 0.25, "gpu": 0.12}
        costs = {name: hours[name] * price for name, price in _PRICES.items()}
        return {
            "date": date,
            "podTypes": {x: [hours[x], costs[x], costs[x] * idle[x]] for x in idle},
        }

    def _peculiarities(self) -> Json:
        match self.role:
            case "training":
                why = "gpu is at its maxWorkers (4)"
                return {
                    "waiting": [{"demand": "GPU=1", "count": 6, "reason": "Held", "message": why}]
                }
            case "tuning":
                why = "asks for 8 GPU; the largest type gives Ray 1"
                waiting = {"demand": "GPU=8", "count": 1, "reason": "Infeasible", "message": why}
                return {"waiting": [waiting]}
            case "etl":
                why = "The head cannot start: its image etl:2026-02 cannot be pulled."
                stalled = {
                    "type": "Stalled",
                    "status": "True",
                    "reason": "ImagePull",
                    "message": why,
                }
                since = {"lastTransitionTime": timestamp(self.now)}
                return {"phase": "Error", "conditions": [stalled | since]}
            case "chat":
                return {"serve": self._rollout()}
        return {
            "phase": {"notebooks": "Sleeping", "nightly": "Suspended"}.get(self.role, "Running")
        }

    def _rollout(self) -> Json:
        old, new = f"{self.name}-0a1b2", f"{self.name}-7c3d4"
        deployments = [
            {"name": "Router", "status": "HEALTHY", "replicas": 2, "targetReplicas": 2},
            {"name": "Model", "status": "UPDATING", "replicas": 3, "targetReplicas": 4},
        ]
        application = {"name": "chat", "status": "RUNNING", "routePrefix": "/v1"}
        return {
            "service": labels.serve_service_name(self.name),
            "httpPort": 8000,
            "proxies": 4,
            "activeCluster": old,
            "clusters": [
                {"name": old, "state": "Serving", "capacityPercent": 50},
                {"name": new, "state": "Serving", "capacityPercent": 75},
            ],
            "applications": [application | {"deployments": deployments}],
            "rollout": {
                "strategy": "NewCluster",
                "cluster": new,
                "percent": 50,
                "since": timestamp(self.now - 95),
                "waitingFor": "1 replica of Model to start.",
            },
        }

    def _write_run(self, serial: int, left: int) -> None:
        job = self.dice.choice(list(_JOBS))
        name = f"{job}-{self.dice.getrandbits(32):08x}"
        status: Json = {"serial": serial, "by": self.dice.choice(_USERS)}
        if self.role == "training" and left <= 2:
            message = f"Number {3 - left} in the queue. The head has no room."
            status |= {
                "state": "Pending",
                "reason": "Queued",
                "place": 3 - left,
                "message": message,
            }
        else:
            status |= self._attempt(name, is_over=self.role != "training" or left > 4)
        spec = {"cluster": self.name, "entrypoint": _JOBS[job]}
        self._create(RAYRUNS, name, spec, status, **{run_marks.JOB: job})

    def _attempt(self, run: str, is_over: bool) -> Json:
        seconds = self.dice.uniform(60, 4 * 3600)
        ended = self.now - is_over * self.dice.uniform(600, (DAYS_KEPT - 2) * _DAY)
        started, cost = timestamp(ended - seconds), round(seconds / 3600 * 3 * _PRICES["gpu"], 2)
        self._claims[started[:10]] += cost
        attempt = {"id": run, "cluster": self.name, "head": f"{self.name}-head-x7k2p"}
        attempt |= {"sent": started, "started": started}
        status = {"state": "Running", "started": started, "tries": 1, "cost": cost}
        status |= {"costByDay": {started[:10]: cost}}
        if not is_over:
            return status | {"attempts": [attempt]}
        state, code, message = self.dice.choice(_ENDS)
        end = {"ended": timestamp(ended), "exitCode": code, "message": message}
        log = "".join(_LINE.format(epoch, 2.3 / epoch**0.6) for epoch in range(1, 41))
        return status | end | {"state": state, "attempts": [attempt | end], "log": log}

    def _write_events(self, kind: Kind, about: Json) -> None:
        told = [("HeadReady", "The head is ready."), ("Launched", "Launched 2 gpu for 2 x GPU=1.")]
        for number, (reason, message) in enumerate(told):
            event = {
                "metadata": _metadata(self.namespace, f"{self.name}.{number}"),
                "involvedObject": kind.reference(about) | {"namespace": self.namespace},
                "type": "Normal",
                "reason": reason,
                "message": message,
                "lastTimestamp": timestamp(self.now - 600 / (number + 1)),
            }
            self.kube.create(EVENTS, event)


def _metadata(namespace: str, name: str, tags: dict[str, str] | None = None) -> Json:
    return {"name": name, "namespace": namespace, "labels": LABEL | (tags or {})}
