





import io
import itertools
import os
import platform
import runpy
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

_OLDEST_PYTHON = (3, 11)
_OURS = ("rayhelm", "rayhelm_hooks")


def _unfit(cause: str) -> str:
    return (
        f"error: operator.baseImage cannot run rayhelm: {cause}. Use the chart's default or a "
        "mirror of it, or build rayhelm's Dockerfile and set operator.image."
    )


def _joined_archive(folder: Path) -> bytes:

    further = (Path(f"{folder}-{number}") for number in itertools.count(2))
    folders = [folder, *itertools.takewhile(Path.exists, further)]
    return b"".join(next(each.glob("code.tar.*")).read_bytes() for each in folders)


def _unpack(archive: bytes) -> str:
    folder = Path(tempfile.gettempdir(), "rayhelm-code")

    shutil.rmtree(folder, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:bz2") as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    return str(folder)


def main() -> None:
    if sys.version_info < _OLDEST_PYTHON:
        sys.exit(_unfit(f"its Python is {platform.python_version()}, and 3.11 or later is needed"))
    sys.path[0] = _unpack(_joined_archive(Path(__file__).parent))

    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], inherited]))
    del sys.argv[0]
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        if not package or package in _OURS:
            raise
        sys.exit(_unfit(f"its package {package} is missing or too old ({error})"))


if __name__ == "__main__":
    main()
