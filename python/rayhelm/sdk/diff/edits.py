"""What others have set in a spec that Helm installed, as `rayhelm suspend` does.

Helm leaves such a key alone unless the values set it too. Kubernetes records who set which key.
"""

from collections.abc import Iterator

from rayhelm.api import labels
from rayhelm.api.keys import Keys, value_at
from rayhelm.api.merge import Json
from rayhelm.api.values import merge_values
from rayhelm.validation.findings import path_text

_RELEASE_LABEL = ("fieldsV1", "f:metadata", "f:labels", f"f:{labels.RELEASE}")


def with_edits(spec: Json, resource: Json) -> tuple[Json, list[str]]:
    """Return the spec as the upgrade would leave it, and a note on each edit that matters."""
    notes = []
    for keys, manager in _edits(resource):
        edited, given = value_at(resource["spec"], keys), value_at(spec, keys)
        if edited is None or edited == given:
            continue
        said = f"{path_text(keys)} was set by {manager}"
        if given is None:
            for key in reversed(keys):
                edited = {key: edited}
            spec = merge_values(spec, edited)
            notes.append(f"{said}. The values do not set it, so it stays.")
        else:
            notes.append(
                f"{said}. This assumes that the values win. But Helm 4 refuses the upgrade without "
                "--force-conflicts, and Helm 3 keeps the edit until the values change that key."
            )
    return spec, notes


def _edits(resource: Json) -> Iterator[tuple[Keys, str]]:
    entries = resource["metadata"].get("managedFields", [])
    installers = {x["manager"] for x in entries if value_at(x, _RELEASE_LABEL) is not None}
    for entry in entries if installers else ():
        if entry["manager"] not in installers:
            fields = value_at(entry, ("fieldsV1", "f:spec")) or {}
            yield from ((keys, entry["manager"]) for keys in _leaves(fields, ()))


def _leaves(fields: Json, keys: Keys) -> Iterator[Keys]:
    named = {key[2:]: inner for key, inner in fields.items() if key.startswith("f:")}
    if keys and not named:
        yield keys
    for key, inner in named.items():
        yield from _leaves(inner, (*keys, key))
