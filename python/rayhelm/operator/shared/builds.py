"""The builds of `packages` that a status has on record."""

from pydantic import ValidationError

from rayhelm.api.merge import Json
from rayhelm.api.packages import Build, Packages, builds_in


def recorded_builds(resource: Json) -> list[Build]:
    recorded = (resource.get("status") or {}).get("packages")
    try:
        return builds_in(Packages.model_validate(recorded) if recorded else None)
    except ValidationError:
        return []
