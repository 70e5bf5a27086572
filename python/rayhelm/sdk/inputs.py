"""What a run brings along. It travels in a Secret, since those who read runs must not see it."""

import json
import os
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

from rayhelm.api import run_marks
from rayhelm.clients.kube import SECRETS, Json
from rayhelm.errors import InvalidInput

# Kubernetes takes 1 MiB. The rest is for the line that an upload adds to `pip`.
MOST_BYTES = 2**20 - 2**10


def secret_name(run: str) -> str:
    """The Secret of a deleted namesake may still be there."""
    return f"{run_marks.input_name(run)}-{os.urandom(2).hex()}"


@dataclass(frozen=True)
class Inputs:
    variables: dict[str, str] = field(default_factory=dict)
    runtime_env: dict[str, Any] = field(default_factory=dict)
    """Without the variables."""
    archive: bytes | None = None
    """The working directory."""

    def __post_init__(self) -> None:
        if self._size > MOST_BYTES:
            raise InvalidInput(
                "The variables and the runtime environment are past the 1 MiB that a Secret "
                "holds. Put large values in a file of the working directory."
            )

    def __bool__(self) -> bool:
        return bool(self._settings or self.archive)

    @property
    def fits(self) -> bool:
        return self._size + len(self.archive or b"") <= MOST_BYTES

    def secret(self, name: str, namespace: str, owner: Json) -> Json:
        """`owner` is an entry for `ownerReferences`. The operator reads no Secret without it."""
        folder = {run_marks.FOLDER_KEY: self.archive} if self.archive and self.fits else {}
        return {
            "apiVersion": SECRETS.api_version,
            "kind": SECRETS.name,
            "metadata": {"name": name, "namespace": namespace, "ownerReferences": [owner]},
            "data": {
                key: b64encode(value).decode() for key, value in (self._settings | folder).items()
            },
        }

    @property
    def _settings(self) -> dict[str, bytes]:
        maps = {
            run_marks.VARIABLES_KEY: self.variables,
            run_marks.RUNTIME_ENV_KEY: self.runtime_env,
        }
        return {key: json.dumps(each).encode() for key, each in maps.items() if each}

    @property
    def _size(self) -> int:
        return sum(map(len, self._settings.values()))
