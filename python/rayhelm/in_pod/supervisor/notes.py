"""What the operator has written on a pod, beyond the supervisor's plan."""

from __future__ import annotations

import binascii
import json
import zlib
from pathlib import Path
from typing import Any

IMAGE_VARIABLE = "RAYHELM_IMAGE"
# Beside a head's start script. The second is there only with `packages`.
SPEC_FILE, ORDER_FILE = "spec", "packages"
COMPRESSED = "zlib:"


def plain_text(note: str) -> str:
    if note.startswith(COMPRESSED):
        return zlib.decompress(binascii.a2b_base64(note[len(COMPRESSED) :])).decode()
    return note


def read_note(file: Path) -> Any:
    return json.loads(plain_text(file.read_text("utf-8")))
