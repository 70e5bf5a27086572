"""How the files of `serve` reach its applications: as an archive in each cluster's own Secret."""

import base64
import hashlib
from collections.abc import Mapping

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.api.serve import Serve
from rayhelm.manifests.identity import Owner, digest

VOLUME, FOLDER, KEY = "rayhelm-code", "/etc/rayhelm-code", "code.zip"
# A Secret holds 1 MiB.
MOST_ARCHIVE_BYTES = 1_000_000
# Ray takes off an archive's only folder, which would otherwise be one of the user's.
_TOP_FOLDER = "app"


def archive_files(serve: Serve, of_config_map: Mapping[str, bytes]) -> dict[str, bytes]:
    """By their path in the archive."""
    files = {**of_config_map, **{path: text.encode() for path, text in serve.files.items()}}
    return {f"{_TOP_FOLDER}/{path}": content for path, content in files.items()}


def code_digest(files: Mapping[str, bytes]) -> str:
    """Of the files, since another zlib may pack them differently."""
    return digest({path: hashlib.sha256(content).hexdigest() for path, content in files.items()})


def code_secret(member: Owner, archive: bytes) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": labels.code_secret_name(member.name), **member.metadata()},
        "immutable": True,
        "data": {KEY: base64.b64encode(archive).decode()},
    }


def with_code(config: Json) -> Json:
    """An application that names a working directory keeps it."""

    def supplied(application: Json) -> Json:
        own = application.get("runtime_env") or {}
        return application | {"runtime_env": {"working_dir": f"file://{FOLDER}/{KEY}", **own}}

    return config | {"applications": list(map(supplied, config.get("applications") or []))}
