"""Draws the figures that have a baseline: a bar for the median, a line for the spread."""

import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from rayhelm_ci.bench.operator.figures import FLOOR, OURS, PEER, Samples, unit_of
from rayhelm_ci.bench.operator.lab import Sizes
from rayhelm_ci.common import ScriptError

_COLOURS = {OURS: "#1f6fb2", FLOOR: "#a0a0a0", PEER: "#e08a1e"}


def draw(samples: Samples, sizes: Sizes, path: Path) -> None:
    titles = {
        "submit-pod": "Submit → worker pod created",
        "submit-result": "Submit → first result",
        "install": "helm install → first result",
        "head-killed": "Head killed → next result",
        "control-memory": f"Control memory, {sizes.real_clusters} idle clusters",
        "throughput": "Head's throughput (more is better)",
        "up": f"0 → {sizes.workers} workers (stand-ins)",
        "down": f"{sizes.workers} → 0 workers (stand-ins)",
    }
    shown = [figure for figure in titles if (figure, OURS) in samples]
    if not shown:
        raise ScriptError("Nothing to plot. Run latency, footprint, throughput or workers.")
    rows = (len(shown) + 1) // 2
    page = Figure(figsize=(9, 1.6 * rows), layout="constrained")
    for place, figure in enumerate(shown, start=1):
        axes = page.add_subplot(rows, 2, place)
        for who, colour in _COLOURS.items():
            if values := samples.get((figure, who)):
                median = statistics.median(values)
                spread = [[median - min(values)], [max(values) - median]]
                bar = axes.barh(who, median, xerr=spread, color=colour, capsize=3)
                digits = ",.0f" if median >= 100 else ".3g"
                axes.bar_label(bar, [f"{median:{digits}} {unit_of(figure)}"], padding=4)
        axes.set_title(titles[figure], loc="left", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.35)
        axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "rayhelm"}):
        page.savefig(path, dpi=100)
