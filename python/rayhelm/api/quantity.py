"""Kubernetes quantities, such as `500m` and `8Gi`."""

import re
from decimal import Decimal

GIB = 2**30

# The client library has a parser, but importing it would cost every offline command a second.
_SCALES = {
    **{suffix: Decimal(10) ** (3 * power) for power, suffix in enumerate("num", start=-3)},
    **{suffix: Decimal(10) ** (3 * power) for power, suffix in enumerate("kMGTPE", start=1)},
    **{f"{suffix}i": Decimal(2) ** (10 * power) for power, suffix in enumerate("KMGTPE", start=1)},
}
_QUANTITY = re.compile(
    rf"([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d{{1,2}})|({'|'.join(_SCALES)}))?", re.ASCII
)


def parse_quantity(value: object) -> Decimal:
    """Return the number that a quantity stands for, or raise ValueError."""
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a Kubernetes quantity")
    number, exponent, suffix = match.groups()
    return Decimal(number + (exponent or "")) * _SCALES.get(suffix, 1)


def scalar_text(value: str | float | bool) -> str:
    """Write a scalar as its author did, although Helm turns every number into a float."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format(Decimal(repr(value)).normalize(), "f")
    return str(value)
