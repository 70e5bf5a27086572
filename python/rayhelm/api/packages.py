"""`packages`: the list as users write it, and what the status says about its builds."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, WithJsonSchema

from rayhelm.api.fields import StatusModel

_COMMENT = re.compile(r"(^|\s)#.*")
# What is left of a byte order mark, and of UTF-16, once Helm has read the file as UTF-8.
_ENCODING = re.compile("^[\ufeff\ufffd]+|\0")
# A head has those of its own list in an annotation, and Kubernetes allows those 256 KiB.
_MOST_BUILDS = 8


def requirement_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and with continued lines joined, each under its first line's number."""
    first, joined = 1, ""
    for number, line in enumerate([*text.splitlines(), ""], start=1):
        joined += _COMMENT.sub("", line).rstrip()
        if joined.endswith("\\"):
            joined = joined[:-1]
            continue
        if joined:
            yield first, " ".join(joined.split())
        first, joined = number + 1, ""


def package_lines(text: str) -> Iterator[tuple[int, str]]:
    return requirement_lines(_ENCODING.sub("", text))


def _as_lines(value: Any) -> Any:
    """So a comment, or another way to write the same list, replaces no pod."""
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and all(isinstance(each, str) for each in texts)):
        return value
    return [line for text in texts for _, line in package_lines(text)]


Requirements = Annotated[
    list[str],
    BeforeValidator(_as_lines),
    WithJsonSchema({"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "string"}]}),
]


class Build(StatusModel):
    list_digest: str
    id: str
    """Pods that agree in their image, their platform and their installed packages have the same."""
    image: str
    platform: str
    versions: list[str]
    """All that was installed, as `name==version`. The image has the rest."""


class Packages(StatusModel):
    state: Literal["Pending", "Building", "Ready", "Failed"]
    """Of the spec's list. It is pending until a head with that list starts."""
    message: str | None = None
    builds: list[Build] = []
    """A later head installs the same versions."""
    earlier: list[Build] = []
    """Those of the last lists, for a rollback."""


class Inheritance(StatusModel):
    """The builds that a RayService hands to a new cluster."""

    builds: list[Build] = []


def packages_of(list_digest: str, known: Sequence[Build]) -> Packages:
    builds = [each for each in known if each.list_digest == list_digest]
    earlier = [each for each in known if each.list_digest != list_digest]
    return Packages(state="Ready" if builds else "Pending", builds=builds, earlier=earlier)


def builds_in(packages: Packages | None) -> list[Build]:
    return [*packages.builds, *packages.earlier] if packages else []


def merged_builds(*groups: Iterable[Build]) -> list[Build]:
    """Each once. An earlier group wins, and is the last to be forgotten."""
    found: dict[tuple[str, str], Build] = {}
    for build in (each for group in groups for each in group):
        found.setdefault((build.list_digest, build.id), build)
    return list(found.values())[:_MOST_BUILDS]
