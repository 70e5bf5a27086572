"""The lists that are installed, and their wheels from PyPI."""

import sys
from dataclasses import dataclass
from pathlib import Path

from rayhelm_ci.common import CI, TOOLS, digest, run, step

# Ray installs it into each environment of `runtime_env.uv`.
_UV = "uv"


@dataclass(frozen=True)
class Packages:
    requirements: list[str]
    modules: list[str]
    """What the task imports."""

    def wheels(self) -> Path:
        """With all that they need, in the versions that the image has where it has any."""
        folder = TOOLS / "bench" / "wheels" / digest(*self.requirements)
        if not folder.exists():
            step(f"Downloading {', '.join(self.requirements)}")
            draft, constraints = folder.with_suffix(".part"), CI / "locks/ray-versions.in"
            download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:"]
            download += ["--python-version=3.11", f"--constraint={constraints}", f"--dest={draft}"]
            run(*download, *self.requirements, _UV)
            draft.rename(folder)
        return folder


LISTS = {
    "small": Packages(["emoji==2.14.0", "humanize==4.11.0"], ["emoji", "humanize"]),
    "large": Packages(
        [
            *("duckdb==1.1.3", "jaxlib==0.4.38", "llvmlite==0.44.0", "matplotlib==3.10.0"),
            *("opencv-python-headless==4.10.0.84", "polars==1.19.0", "scikit-learn==1.6.1"),
        ],
        ["cv2", "duckdb", "polars", "sklearn"],
    ),
}
