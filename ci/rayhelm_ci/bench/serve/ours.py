"""rayhelm serves the application, from one release."""

from rayhelm.clients.kube import Json
from rayhelm_ci.bench.operator.contenders import CLUSTER, HEAD_SIZE, IDLE_SECONDS, WORKER_SIZE
from rayhelm_ci.bench.operator.figures import OURS
from rayhelm_ci.bench.serve import load
from rayhelm_ci.bench.serve.server import DRAIN_SECONDS, MOST_WORKERS, Server
from rayhelm_ci.generate.code import current_chart


class Rayhelm(Server):
    name = OURS

    def install(self) -> None:
        self._chart = current_chart()
        self.helm("install", CLUSTER, self._chart, self._values())

    def _apply(self) -> None:
        self.helm("upgrade", CLUSTER, self._chart, self._values())

    def _values(self) -> Json:
        wish = self.wish
        return {
            "image": wish.image,
            "operator": {"baseImage": self.lab.ray_image},
            # The peer has no such check, and it would be counted in each duration.
            "hooks": {"preflight": False},
            "idleTimeoutMinutes": IDLE_SECONDS / 60,
            "podDefaults": {"podConfig": load.WITH_CODE},
            "podTypes": {
                "rayHeadType": {"resources": HEAD_SIZE, "rayResources": {"CPU": 0}},
                "worker": {"resources": WORKER_SIZE, "maxWorkers": MOST_WORKERS},
            },
            "serve": {
                "config": load.config(wish.greeting, wish.import_path, num_replicas=wish.replicas),
                "surgePercent": wish.surge_percent,
                "deadlineMinutes": wish.deadline_minutes,
                "drainSeconds": DRAIN_SECONDS,
            },
        }
