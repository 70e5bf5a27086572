"""How much the chart itself adds to a release, for `rayhelm validate`, which has no chart."""

import json
import math
from pathlib import Path

from rayhelm_ci.common import ROOT
from rayhelm_ci.generate.code import FOLDER

MODULE = ROOT / "python/rayhelm/validation/rules/chart_sizes.py"
_NOT_STORED = ("charts", "tests")


def chart_sizes(chart: Path) -> dict[str, int]:
    """In bytes, rounded up so that most edits change nothing."""
    stored = (
        path
        for path in chart.rglob("*")
        if path.is_file() and path.relative_to(chart).parts[0] not in _NOT_STORED
    )
    sizes = {"chart": _rounded_up(sum(path.stat().st_size for path in stored), 10_000)}
    for path in sorted((chart / FOLDER).glob("*.tar.bz2")):
        sizes[path.name.removesuffix(".tar.bz2")] = _rounded_up(path.stat().st_size, 2_000)
    return sizes


def module_text(chart: Path) -> str:
    lines = "".join(
        f"    {json.dumps(name)}: {size:_},\n" for name, size in chart_sizes(chart).items()
    )
    return (
        '"""Bytes of the chart\'s own files, and of each program\'s archive. '
        f'Written by ci/generate."""\n\nSIZES = {{\n{lines}}}\n'
    )


def _rounded_up(size: int, step: int) -> int:
    return math.ceil(size / step) * step
