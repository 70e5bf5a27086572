"""Places in parsed YAML or JSON."""

from collections.abc import Iterator
from typing import Any

Keys = tuple[str | int, ...]


def value_at(data: Any, keys: Keys) -> Any:
    """Return what stands at a place, or None."""
    for key in keys:
        if isinstance(data, dict):
            data = data.get(key)
        elif isinstance(data, list) and isinstance(key, int) and key < len(data):
            data = data[key]
        else:
            return None
    return data


def entries(data: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Yield the place and the value of each entry of the map or list at `keys`, but for nulls."""
    parent = value_at(data, keys)
    if isinstance(parent, dict | list):
        for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
            if value is not None:
                yield (*keys, key), value
