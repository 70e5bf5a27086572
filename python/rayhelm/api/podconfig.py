"""The parts of a Pod that rayhelm reads. `api_types` knows the rest."""

from typing import Any

from pydantic import ConfigDict, model_validator

from rayhelm.api.fields import Model, Quantity, Text


class OpenModel(Model):
    """Keeps the keys that it does not know."""

    model_config = ConfigDict(extra="allow")


class Resources(OpenModel):
    requests: dict[str, Quantity] | None = None
    """What the scheduler reserves."""
    limits: dict[str, Quantity] | None = None
    """What the container may use."""


class Named(OpenModel):
    name: Text


class EnvVar(Named):
    value: Text | None = None


class EnvSource(OpenModel):
    """What Kubernetes writes under `valueFrom`, with or without that key around it."""

    @model_validator(mode="after")
    def _names_one_source(self) -> "EnvSource":
        if [key.endswith("Ref") for key in self.source] != [True]:
            raise ValueError("it needs one of secretKeyRef, configMapKeyRef or fieldRef")
        return self

    @property
    def source(self) -> dict[str, Any]:
        written = self.model_extra or {}
        inner = written.get("valueFrom")
        return inner if isinstance(inner, dict) and len(written) == 1 else written


class VolumeMount(Named):
    mount_path: str


class ContainerPort(OpenModel):
    name: str | None = None


class Container(OpenModel):
    name: str | None = None
    image: str | None = None
    command: list[Text] | None = None
    args: list[Text] | None = None
    env: list[EnvVar] | None = None
    ports: list[ContainerPort] | None = None
    resources: Resources | None = None
    volume_mounts: list[VolumeMount] | None = None
    security_context: dict[str, Any] | None = None


class PodSpec(OpenModel):
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    volumes: list[Named] | None = None
    image_pull_secrets: list[Named] | None = None
    node_selector: dict[str, Text] | None = None
    security_context: dict[str, Any] | None = None
    termination_grace_period_seconds: int | None = None


class PodMetadata(OpenModel):
    labels: dict[str, Text] | None = None
    annotations: dict[str, Text] | None = None


class PodConfig(OpenModel):
    metadata: PodMetadata | None = None
    spec: PodSpec | None = None
