"""Turns the events of a pod watch into a bill."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.quantity import parse_quantity
from rayhelm.clients.kube import Json
from rayhelm_ci.bench.bill import menu

CLIENT_POD = "client"
OTHER = "other"


@dataclass
class Stay:
    """A pod's time on a node."""

    kind: str
    price: float
    start: float
    end: float = math.inf


class Meter:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._stays: dict[str, Stay] = {}

    def listed(self, manifests: Iterable[Json]) -> None:
        found = {pod["metadata"]["uid"]: pod for pod in manifests}
        for uid in self._stays.keys() - found.keys():
            self._end(uid)
        for pod in found.values():
            self.changed("MODIFIED", pod)

    def changed(self, event: str, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        if uid not in self._stays and pod["spec"].get("nodeName") and _is_billed(pod):
            self._stays[uid] = Stay(*_priced(pod), start=self._clock())
        has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
        if uid in self._stays and (event == "DELETED" or has_ended):
            self._end(uid)

    def cents(self, start: float, end: float) -> dict[str, float]:
        """By kind of pod. A worker that outlasts `end` is billed on, or lateness would pay."""
        bill: dict[str, float] = defaultdict(float)
        for stay in list(self._stays.values()):
            until = min(stay.end, self._clock() if stay.kind in menu.WORKERS else end)
            if (seconds := until - max(stay.start, start)) > 0:
                bill[stay.kind] += 100 * stay.price * seconds / 3600
        return dict(bill)

    def last_worker_end(self) -> float:
        stays = list(self._stays.values())
        return max((stay.end for stay in stays if stay.kind in menu.WORKERS), default=0)

    def _end(self, uid: str) -> None:
        self._stays[uid].end = min(self._stays[uid].end, self._clock())


def _is_billed(pod: Json) -> bool:
    """All but the client, and the operators and hooks, which serve any number of clusters."""
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
    return pod["metadata"]["name"] != CLIENT_POD and not owners & {"ReplicaSet", "Job"}


def _priced(pod: Json) -> tuple[str, float]:
    own = pod["metadata"].get("labels", {})
    role = own.get(labels.ROLE) or own.get("ray.io/node-type")
    if role == labels.HEAD:
        return labels.HEAD, menu.HEAD_PRICE
    if role == labels.WORKER:
        kind = own.get(labels.POD_TYPE) or own["ray.io/group"]
        return kind, menu.WORKERS[kind].price
    requests = [each.get("resources", {}).get("requests", {}) for each in pod["spec"]["containers"]]
    cpu, memory = (
        sum(float(parse_quantity(each.get(name, "0"))) for each in requests)
        for name in ("cpu", "memory")
    )
    return OTHER, cpu * menu.VCPU_PRICE + memory / menu.GIB * menu.GIB_PRICE
