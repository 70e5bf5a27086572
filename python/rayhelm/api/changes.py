"""What a change of a key does to a running cluster. Each key of the model declares its own."""

from dataclasses import dataclass
from enum import Enum

from pydantic import BaseModel


class Effect(Enum):
    """The values are the manual's words."""

    NOTHING = ""
    PATCH = "patch"
    REPLACE_POD = "new pod"
    REPLACE_HEAD = "new head"
    """The workers keep the old value until then."""


@dataclass(frozen=True)
class OnChange:
    effect: Effect
    hashed: str = ""
    """Where the template hash finds the key once it is resolved, from `cluster` or `pod_type`.

    So two ways to write the same thing give the same pods.
    """


def replaces_pod(hashed: str) -> OnChange:
    return OnChange(Effect.REPLACE_POD, hashed)


def replaces_head(hashed: str) -> OnChange:
    return OnChange(Effect.REPLACE_HEAD, hashed)


NOTHING, PATCH = OnChange(Effect.NOTHING), OnChange(Effect.PATCH)
IN_THE_POD = replaces_pod("pod_type.fixed_pod")


def changes_of(model: type[BaseModel]) -> dict[str, OnChange]:
    """By the name of the field."""
    fields = model.model_fields.items()
    return {name: x for name, field in fields for x in field.metadata if isinstance(x, OnChange)}
