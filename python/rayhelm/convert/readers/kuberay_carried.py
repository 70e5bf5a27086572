"""The annotation in which `--to kuberay` keeps what KubeRay cannot express."""

from typing import Any

from pydantic import BaseModel, Field, ValidationError

from rayhelm.api.cluster import DEFAULT_HEAD_MEMORY, DEFAULT_WORKER_MEMORY
from rayhelm.convert.draft import pod_spec, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import CARRIED
from rayhelm.validation.source import Document


class _Commands(BaseModel):
    beside: list[str] = []
    resources: str = ""
    setup: list[str] = []
    start: list[str] = []


class _Group(BaseModel):
    name: str = ""
    cost: float = 0
    spare_workers: int = Field(0, alias="spareWorkers")
    topology_key: str = Field("", alias="topologyKey")
    stated: list[str] = []
    """Names in `rayResources` whose amount the pod's size would give too."""
    commands: _Commands = _Commands()
    container: dict[str, list[str]] = {}
    setup: dict[str, list[str]] = {}


class _Carried(BaseModel):
    cluster: dict[str, Any] = {}
    unset: dict[str, float] = {}
    """Keys that the values did not have, with what KubeRay was given in their place."""
    head: _Group = _Group()
    groups: dict[str, _Group] = {}


class CarriedJob(BaseModel):
    memory: str = ""
    priority: int = 0
    concurrency_policy: str = Field("", alias="concurrencyPolicy")
    keep_runs: int = Field(0, alias="keepRuns")


def take_carried(metadata: Fields, model: type[BaseModel] = _Carried) -> Fields:
    annotations = metadata.section("annotations")
    if not (text := annotations.take_text(CARRIED)):
        return metadata.blank()
    try:
        data = model.model_validate_json(text).model_dump(exclude_unset=True, by_alias=True)
    except ValidationError:
        annotations.note(CARRIED, "Left out: it is not as `--to kuberay` wrote it.")
        return metadata.blank()
    document = Document("", {CARRIED: data}, {(): annotations.place_of(CARRIED).line})
    carried: Fields = Fields.of(document, metadata.report)[CARRIED]
    return carried


def rejoin(head: Fields, worker: Fields) -> bool:
    """Make `worker` stand for the head too, if both are still the one type that was written out."""
    one, other = head.clone(), worker.clone()
    for twin, default in ((one, DEFAULT_HEAD_MEMORY), (other, DEFAULT_WORKER_MEMORY)):
        ray_container(pod_spec(twin)).pop("ports", None)
        if _memory(head) != _memory(worker) and _memory(twin) == [default, default]:
            _forget_memory(twin)
    same = ("podConfig", "rayResources", "rayLabels", "setupCommands")
    if any(one.get(key, {}) != other.get(key, {}) for key in same):
        return False
    if _memory(head) != _memory(worker):
        _forget_memory(worker)
    if "rayStartParams" not in worker:
        head.move("rayStartParams", worker)
    return True


def _bounds(pod_type: Fields) -> list[Fields]:
    resources = ray_container(pod_spec(pod_type)).section("resources")
    return [resources.section(bound) for bound in ("requests", "limits")]


def _memory(pod_type: Fields) -> list[object]:
    return [bound.get("memory") for bound in _bounds(pod_type)]


def _forget_memory(pod_type: Fields) -> None:
    for bound in _bounds(pod_type):
        del bound["memory"]
