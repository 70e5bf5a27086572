"""A cluster under judgement, and the way back from its settings to where the user wrote them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json
from rayhelm.api.quantity import scalar_text

POD: Keys = ("podConfig", "spec")
RAY_CONTAINER: Keys = (*POD, "containers", 0)


@dataclass(frozen=True)
class Subject:
    cluster: Cluster
    written: Json
    """The spec as written, but for the values that have a finding already."""
    dropped: set[Keys]
    """The places of those. A rule must not judge the default that stands in for one."""

    def type_names(self) -> Iterator[tuple[Keys, str]]:
        for keys, pod_type in entries(self.written, ("podTypes",)):
            yield keys, scalar_text(pod_type["name"])

    def all_layers(self) -> list[Keys]:
        """Every place that holds pod type keys."""
        return [("podDefaults",), *(keys for keys, _ in self.type_names())]

    def find(self, pod_type: ResolvedType, *candidates: Keys) -> Keys | None:
        """Return the first of these keys that the type sets, or else that `podDefaults` sets."""
        places = ((*layer, *keys) for layer in self._layers(pod_type) for keys in candidates)
        return next((keys for keys in places if value_at(self.written, keys) is not None), None)

    def where(self, pod_type: ResolvedType, *candidates: Keys) -> Keys:
        """Like `find`, but fall back on the type itself."""
        return self.find(pod_type, *candidates) or self._layers(pod_type)[0]

    def where_resource(self, pod_type: ResolvedType, name: str, *bounds: str) -> Keys:
        holders = [(*RAY_CONTAINER, "resources"), ("resources",)]
        long = [(*holder, bound, name) for holder in holders for bound in bounds]
        short = {"cpu": ("CPU", "numCPU"), "memory": ("memory",), "nvidia.com/gpu": ("GPU",)}
        return self.where(pod_type, *long, *((key,) for key in short.get(name, ())))

    def where_variable(self, pod_type: ResolvedType, name: str) -> Keys:
        return self.where(pod_type, ("env", name), (*RAY_CONTAINER, "env"), ("env",))

    def where_image(self, pod_type: ResolvedType) -> Keys:
        return self.find(pod_type, (*RAY_CONTAINER, "image"), ("image",)) or ("image",)

    def lost(self, pod_type: ResolvedType, *names: str) -> bool:
        """Tell whether a key of such a name was dropped from the type, or from `podDefaults`."""
        layers = self._layers(pod_type)
        return any(
            keys[-1] in names and (keys[:1] in layers or keys[:2] in layers)
            for keys in self.dropped
        )

    def _layers(self, pod_type: ResolvedType) -> list[Keys]:
        return [self._places.get(pod_type.name, ("podTypes", pod_type.name)), ("podDefaults",)]

    @cached_property
    def _places(self) -> dict[str, Keys]:
        return {name: keys for keys, name in self.type_names()}


def start_commands_key(pod_type: ResolvedType) -> str:
    return "headStartRayCommands" if pod_type.is_head else "workerStartRayCommands"
