"""What all dialects are read into, and all outputs are written from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rayhelm.api.cluster import Cluster, resolve
from rayhelm.api.merge import without_nulls
from rayhelm.api.model import DEFAULT_HEAD_TYPE
from rayhelm.api.serve import RayServiceSpec
from rayhelm.api.values import CLUSTER_KEYS
from rayhelm.convert.fields import Fields
from rayhelm.convert.report import Place


@dataclass
class KubeRayOrigin:
    """What KubeRay's labels said of a cluster's pods."""

    name: str | None
    types: dict[str, str] = field(default_factory=dict)
    """The pod type that each group became."""
    is_generated: bool = False
    """Whether a RayService or a RayJob made the cluster, and so its name."""
    from_chart: bool = False


@dataclass
class Draft:
    """One cluster."""

    values: Fields
    """Its keys as a values file has them, with `podTypes` as a map."""
    metadata: Fields
    """The name, namespace, labels and annotations that the input gives its RayCluster."""
    is_entry: bool = False
    """Whether it is an entry of `clusters`, and so is not named after the release."""
    kuberay: KubeRayOrigin | None = None

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def head_type(self) -> str:
        return str(self.values.get("headPodType", DEFAULT_HEAD_TYPE))

    @property
    def pod_types(self) -> dict[str, Fields]:
        types = self.values.section("podTypes")
        return {name: types.made(name) for name in list(types)}

    def layers(self) -> Iterator[Fields]:
        """Yield each pod type, and `podDefaults`."""
        if "podDefaults" in self.values:
            yield self.values.section("podDefaults")
        yield from self.pod_types.values()

    def resolved(self) -> Cluster:
        spec = {key: value for key, value in self.values.items() if key in CLUSTER_KEYS}
        types = [{"name": name, **settings} for name, settings in self.pod_types.items()]
        plain = without_nulls({**spec, "podTypes": types or None})
        return resolve(self.name, RayServiceSpec.model_validate(plain))


@dataclass
class JobDraft:
    name: str
    entry: Fields
    """Its keys, as an entry of `jobs` has them."""
    place: Place
    cluster: Draft | None = None
    """None where its cluster is not in the file."""
    owns_cluster: bool = False
    """Whether the input made the cluster for this job alone."""
    namespace: str | None = None


def pod_spec(pod_type: Fields) -> Fields:
    return pod_type.section("podConfig", "spec")


def pod_metadata(pod_type: Fields) -> Fields:
    return pod_type.section("podConfig", "metadata")


def all_containers(spec: Fields) -> list[Fields]:
    return [*spec.sections("containers"), *spec.sections("initContainers")]


def other_containers(spec: Fields) -> list[Fields]:
    """All but Ray's."""
    return [*spec.sections("containers")[1:], *spec.sections("initContainers")]


def mounted_by(*containers: Fields) -> list[object]:
    """The names of the volumes."""
    return [mount.get("name") for each in containers for mount in each.sections("volumeMounts")]


def mounts_of(volume: Fields, container: Fields) -> list[Fields]:
    return [x for x in container.sections("volumeMounts") if x.get("name") == volume.get("name")]


def ray_container(spec: Fields) -> Fields:
    """Return the first container of a pod's spec, or an empty one that is not stored."""
    containers = spec.sections("containers")
    return containers[0] if containers else spec.blank()
