"""The annotation in which `--to kuberay` keeps what KubeRay cannot express."""

from typing import Any

from pydantic import BaseModel, ValidationError

from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import CARRIED
from rayhelm.spec.source import Document


class _Commands(BaseModel):
    beside: list[str] = []
    resources: str = ""
    setup: list[str] = []
    start: list[str] = []


class _Group(BaseModel):
    name: str = ""
    cost: float = 0
    stated: list[str] = []
    """Names in `rayResources` whose amount the pod's size would give too."""
    commands: _Commands = _Commands()
    container: dict[str, list[str]] = {}
    setup: dict[str, list[str]] = {}


class _Carried(BaseModel):
    cluster: dict[str, Any] = {}
    head: _Group = _Group()
    groups: dict[str, _Group] = {}


def take_carried(metadata: Fields) -> Fields:
    annotations = metadata.section("annotations")
    if not (text := annotations.take_text(CARRIED)):
        return metadata.blank()
    try:
        data = _Carried.model_validate_json(text).model_dump(exclude_unset=True)
    except ValidationError:
        annotations.note(CARRIED, "Left out: it is not as `--to kuberay` wrote it.")
        return metadata.blank()
    document = Document("", {CARRIED: data}, {(): annotations.place_of(CARRIED).line})
    carried: Fields = Fields.of(document, metadata.report)[CARRIED]
    return carried
