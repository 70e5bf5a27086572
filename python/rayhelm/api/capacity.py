"""A pod's size, and the resources and the cost that follow from it."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from rayhelm.api.merge import Json
from rayhelm.api.quantity import GIB, parse_quantity

# The rest goes to Ray's object store.
RAY_MEMORY_SHARE = Decimal("0.7")
_GPU_RESOURCE = re.compile(r"[^/]+/(gpu(\.shared)?|mig-.+)|gpu\.intel\.com/(i915|xe)")
# The other accelerators that KubeRay knows, by their name in Ray.
_OTHER_ACCELERATORS = {
    "GPU": re.compile(r".+/.+gpu"),
    "TPU": re.compile(r"google\.com/tpu"),
    "neuron_cores": re.compile(r"aws\.amazon\.com/neuroncore"),
}
RESOURCE_FLAGS = {"num-cpus": "CPU", "num-gpus": "GPU", "memory": "memory"}


@dataclass(frozen=True)
class Size:
    """For each resource of the Ray container, the smaller of its request and its limit."""

    cpu: Decimal
    memory: Decimal
    gpus: Decimal
    other_accelerators: Mapping[str, int] = field(default_factory=dict, hash=False)
    """By Ray's name for each."""

    @classmethod
    def of(cls, container: Json) -> "Size":
        resources = container.get("resources", {})
        smallest: dict[str, Decimal] = {}
        for bound in ("requests", "limits"):
            for name, quantity in resources.get(bound, {}).items():
                # A zero reserves and limits nothing, so it says nothing of the size.
                if amount := parse_quantity(quantity):
                    smallest[name] = min(amount, smallest.get(name, amount))
        gpus = (amount for name, amount in smallest.items() if _GPU_RESOURCE.fullmatch(name))
        zero = Decimal(0)
        rest = {name: n for name, n in smallest.items() if not _GPU_RESOURCE.fullmatch(name)}
        others = {
            ray_name: count
            for ray_name, pattern in _OTHER_ACCELERATORS.items()
            if (count := sum(int(n) for name, n in rest.items() if pattern.fullmatch(name)))
        }
        return cls(smallest.get("cpu", zero), smallest.get("memory", zero), sum(gpus, zero), others)

    @property
    def default_cost(self) -> float:
        accelerators = self.gpus + sum(self.other_accelerators.values())
        return float(self.cpu + self.memory / GIB / 8 + 30 * accelerators)

    @property
    def ray_resources(self) -> dict[str, float]:
        resources: dict[str, float] = {"CPU": math.ceil(self.cpu), "GPU": int(self.gpus)}
        if self.memory:
            resources["memory"] = int(self.memory * RAY_MEMORY_SHARE)
        return resources


def resources_in_flags(flags: Mapping[str, str]) -> dict[str, float]:
    """Return the resources that flags of `ray start` declare as plain numbers."""
    declared: dict[str, object] = {}
    try:
        declared.update(json.loads(flags.get("resources", "{}").strip("'")))
    except (ValueError, TypeError, RecursionError):
        # A shell variable, say: Ray gets it as written, and only the planner cannot know it.
        declared.clear()
    declared |= {name: flags[flag] for flag, name in RESOURCE_FLAGS.items() if flag in flags}
    return {
        name: float(str(amount))
        for name, amount in declared.items()
        if re.fullmatch(r"\d{1,18}(\.\d*)?", str(amount))
    }
