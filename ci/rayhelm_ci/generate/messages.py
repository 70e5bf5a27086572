"""The Python classes and stubs for Ray's messages, compiled from our .proto."""

import tempfile
from pathlib import Path

from rayhelm_ci import tools
from rayhelm_ci.common import ROOT, run

SOURCES = ROOT / "python"
PROTO = "rayhelm/clients/gcs/messages.proto"


def message_classes() -> dict[Path, str]:
    tools.ensure("protoc")
    with tempfile.TemporaryDirectory() as scratch:
        run("protoc", f"--python_out={scratch}", f"--pyi_out={scratch}", PROTO, cwd=SOURCES)
        written = sorted(Path(scratch).rglob("*.py*"))
        return {SOURCES / path.relative_to(scratch): path.read_text() for path in written}
