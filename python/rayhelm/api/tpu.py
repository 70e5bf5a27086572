"""A TPU slice, as GKE's node labels describe it and as Ray names it."""

import math
import re
from dataclasses import dataclass

from rayhelm.api.merge import Json

ACCELERATOR = "cloud.google.com/gke-tpu-accelerator"
TOPOLOGY = "cloud.google.com/gke-tpu-topology"
NODE_POOL = "cloud.google.com/gke-nodepool"
SLICE_LABEL, WORKER_LABEL = "ray.io/tpu-slice-name", "ray.io/tpu-worker-id"
# By GKE's name: the generation, and the cores of one chip.
GENERATIONS = {
    "tpu-v3-device": ("v3", 2),
    "tpu-v3-slice": ("v3", 2),
    "tpu-v4-podslice": ("v4", 2),
    "tpu-v5-lite-device": ("v5litepod", 1),
    "tpu-v5-lite-podslice": ("v5litepod", 1),
    "tpu-v5p-slice": ("v5p", 2),
    "tpu-v6e-slice": ("v6e", 1),
    "tpu7x": ("v7x", 2),
}


@dataclass(frozen=True)
class Slice:
    generation: str
    topology: str
    chips: int
    cores: int

    @classmethod
    def of(cls, pod_spec: Json) -> "Slice | None":
        """None unless the pod's node selector names a generation that we know, and a topology."""
        selector = pod_spec.get("nodeSelector", {})
        known, topology = GENERATIONS.get(selector.get(ACCELERATOR)), selector.get(TOPOLOGY, "")
        if not known or not re.fullmatch(r"[1-9][0-9]{0,3}(x[1-9][0-9]{0,3}){1,2}", topology):
            return None
        chips = math.prod(map(int, topology.split("x")))
        return cls(known[0], topology, chips, chips * known[1])

    @property
    def pod_type(self) -> str:
        return f"{self.generation}-{self.cores}"

    @property
    def head_resource(self) -> str:
        """Only the first host has it. Whoever holds it has reserved the slice."""
        return f"TPU-{self.pod_type}-head"

    @property
    def ray_labels(self) -> dict[str, str]:
        """Those that Ray gives each host alike."""
        return {
            "ray.io/accelerator-type": f"TPU-{self.generation.upper()}",
            "ray.io/tpu-pod-type": self.pod_type,
            "ray.io/tpu-topology": self.topology,
        }
