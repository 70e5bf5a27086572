"""How the files of `serve` reach its applications: as an archive in each cluster's own Secret."""

import base64

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner

VOLUME, FOLDER, KEY = "rayhelm-code", "/etc/rayhelm-code", "code.zip"
# A Secret holds 1 MiB.
MOST_ARCHIVE_BYTES = 1_000_000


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
