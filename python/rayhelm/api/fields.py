"""The models' base classes, and the field types of those that users fill in."""

from functools import cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticKnownError

from rayhelm.api.merge import without_nulls
from rayhelm.api.quantity import parse_quantity, scalar_text


class Model(BaseModel):
    """Keys are camelCase, a null is absent, and unknown keys are left for the rules to report."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return without_nulls(data)

    @field_validator("*", mode="before")
    @classmethod
    def _real_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        # To a Helm template the text "false" is true.
        field = cls.model_fields.get(info.field_name or "")
        if field and field.annotation in (bool, bool | None) and not isinstance(value, bool):
            raise PydanticKnownError("bool_type")
        return value


class StatusModel(BaseModel):
    # Without the validators for what people type: a status is built in every reconcile.
    model_config = Model.model_config | ConfigDict(populate_by_name=True)


@cache
def types_by_key(model: type[BaseModel]) -> dict[str, Any]:
    # Before 2.12, pydantic gives a deferred model's fields their aliases only at its first use.
    fields = model.model_fields.items()
    return {field.alias or to_camel(name): field.annotation for name, field in fields}


def _as_text(value: Any) -> Any:
    return scalar_text(value) if isinstance(value, int | float) else value


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{scalar_text(value)} is not a number")
    return value


def _valid_quantity(text: str) -> str:
    amount = parse_quantity(text)
    if amount < 0:
        raise ValueError(f"{text} is negative")
    if amount >= 2**63:
        raise ValueError("it is more than Kubernetes can count")
    return text.strip()


def _valid_share(text: str) -> str:
    number = text.strip().removesuffix("%")
    if not (number.isascii() and number.isdecimal()):
        raise ValueError(f"{text} is neither a whole number nor a percentage such as 25%")
    if "%" in text and int(number) > 100:
        raise ValueError(f"{text} is above 100%")
    return text.strip()


Text = Annotated[
    str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Quantity = Annotated[
    str,
    BeforeValidator(_as_text),
    AfterValidator(_valid_quantity),
    WithJsonSchema({"type": ["string", "number"]}),
]
CountOrPercent = Annotated[
    str,
    BeforeValidator(_as_text),
    AfterValidator(_valid_share),
    WithJsonSchema({"type": ["string", "integer"]}),
]
Integer = Annotated[int, BeforeValidator(_not_bool)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_not_bool)]
Amount = Annotated[float, Field(ge=0), BeforeValidator(_not_bool)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_not_bool)]
