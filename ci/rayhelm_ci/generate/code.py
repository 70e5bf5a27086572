"""The code that the chart carries: a launcher, and an archive for each program that pods run.

A release holds a copy for each ConfigMap, and each hook needs one of its own. So a program's
archive has only what that program imports.
"""

import bz2
import io
import shutil
import tarfile
import tempfile
from pathlib import Path

from rayhelm.manifests.stripping import stripped
from rayhelm_ci.common import ROOT, TOOLS, digest, locked
from rayhelm_ci.generate.sources import Sources

CHART = ROOT / "charts/rayhelm"
FOLDER = "charts/rayhelm-code/files"
_SOURCES = [ROOT / "python", ROOT / "hooks"]
_LAUNCHER = ROOT / "hooks/rayhelm_hooks/launch.py"


def programs() -> dict[str, dict[str, bytes]]:
    """The files of each program."""
    sources = Sources(_SOURCES)
    mains = ("supervisor.main", "supervisor.trial", "storage.main", "packages.main", "proxy_hook")
    in_ray_pods = [f"rayhelm.in_pod.{name}" for name in (*mains, "supervisor.gcs_store")]
    entry_points = {
        # The command imports a subcommand by its name, and pods are given the others' text.
        "operator": [
            *("rayhelm.__main__", "rayhelm.cli.commands.operator"),
            *(*in_ray_pods, "rayhelm.in_pod.waker_program", "rayhelm.in_pod.redis_program"),
        ],
        "preflight": ["rayhelm_hooks.preflight", *in_ray_pods],
        "cleanup": ["rayhelm_hooks.cleanup"],
        "jobs": sources.runnable("rayhelm.jobs"),
    }
    return {name: sources.needed_by(modules) for name, modules in entry_points.items() if modules}


def carried_code() -> dict[str, bytes]:
    """What belongs in the chart's `FOLDER`."""
    archives = {f"{name}.tar.bz2": archive(files) for name, files in programs().items()}
    return {"launch.py": stripped(_LAUNCHER.read_text()).encode(), **archives}


def archive(files: dict[str, bytes]) -> bytes:
    """It holds no time, owner or mode of this machine's."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    # On source code it beats xz by a twentieth, and a release has no room to spare.
    return bz2.compress(packed.getvalue())


def holds_the_same(one: bytes, other: bytes) -> bool:
    """Compares archives by their files, because another libbz2 may compress them differently."""
    try:
        return _unpacked(one) == _unpacked(other)
    except (tarfile.TarError, OSError, ValueError):
        return False


def _unpacked(data: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(bz2.decompress(data))) as tar:
        return {entry.name: file.read() for entry in tar if (file := tar.extractfile(entry))}


def current_chart() -> Path:
    """A copy of the chart that carries the work tree's code, whatever is committed."""
    inputs = [
        part
        for folder in (CHART, *_SOURCES, Path(__file__).parent)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.parent.name != "__pycache__" and path.parent != CHART / FOLDER
        for part in (str(path), path)
    ]
    copies = TOOLS / "charts"
    copy = copies / digest(*inputs) / CHART.name
    with locked(copies):
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=copies) as scratch:
                draft = Path(shutil.copytree(CHART, Path(scratch, CHART.name)))
                shutil.rmtree(draft / FOLDER, ignore_errors=True)
                (draft / FOLDER).mkdir()
                for name, content in carried_code().items():
                    (draft / FOLDER / name).write_bytes(content)
                draft.rename(copy)
    return copy
