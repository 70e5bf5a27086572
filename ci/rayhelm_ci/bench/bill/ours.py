"""rayhelm hosts the work, from one release."""

from rayhelm.api import labels
from rayhelm.clients.kube import Json
from rayhelm_ci.bench.bill import menu
from rayhelm_ci.bench.bill.host import Host
from rayhelm_ci.bench.operator.contenders import CLUSTER, HEAD_SIZE, WORKER_SIZE
from rayhelm_ci.bench.operator.lab import Lab
from rayhelm_ci.generate.code import current_chart

SLEEP = {"sleepAfterMinutes": menu.SLEEP_SECONDS / 60}


def pod_type(kind: menu.PodType) -> Json:
    return {
        "resources": WORKER_SIZE,
        "rayResources": {"CPU": kind.cpus, "GPU": kind.gpus, "memory": kind.gib * menu.GIB},
        "cost": kind.price,
        "maxWorkers": kind.most,
        "podConfig": {"spec": {"terminationGracePeriodSeconds": menu.WORKER_GRACE_SECONDS}},
    }


class Rayhelm(Host):
    head_service = labels.head_service_name(CLUSTER)

    def __init__(self, lab: Lab, name: str, values: Json) -> None:
        super().__init__(lab)
        self.name, self._values = name, values

    def install(self) -> None:
        head = {"resources": HEAD_SIZE, "rayResources": {"CPU": 0}, "cost": menu.HEAD_PRICE}
        values: Json = {
            "image": self.lab.ray_image,
            "operator": {"baseImage": self.lab.ray_image},
            "hooks": {"preflight": False},
            # As the peer.
            "auth": {"enabled": False},
            "idleTimeoutMinutes": menu.IDLE_SECONDS / 60,
            "podTypes": {name: pod_type(kind) for name, kind in menu.WORKERS.items()},
            **self._values,
        }
        if self.has_defaults:
            del values["idleTimeoutMinutes"]
            for each in values["podTypes"].values():
                del each["podConfig"]
        values["podTypes"] = {"rayHeadType": head, **values["podTypes"]}
        self.helm("install", CLUSTER, current_chart(), values)
