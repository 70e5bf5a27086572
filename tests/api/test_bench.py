"""A tiny run of `ci/bench operator`. It checks that the benchmarks work, and not their figures."""

import pytest

from rayhelm_ci.bench.operator import figures
from support.release import ROOT
from support.shell import run


@pytest.mark.alone
def test_a_tiny_run_of_many_namespaces_wakes_its_sleepers(crd, tmp_path):
    samples = tmp_path / "samples.jsonl"

    run(ROOT / "ci" / "bench", "operator", "--tiny", "sleepers", "--samples", samples)

    taken = figures.load(samples)
    assert [len(taken[f"sleepers-{each}", figures.OURS]) for each in ("demand", "wake")] == [4, 12]


def test_a_tiny_run_measures_reports_and_plots(crd, tmp_path):
    samples, plot = tmp_path / "samples.jsonl", tmp_path / "plot.svg"
    measures = ["workers", "many-workers", "clusters", "validate"]

    done = run(
        *(ROOT / "ci" / "bench", "operator", "--tiny", *measures),
        *("--samples", samples, "--plot", plot),
    )

    taken = figures.load(samples)
    for figure in ("up", "down", "neighbour", "validate"):
        for who in (figures.OURS, figures.FLOOR):
            assert min(taken[figure, who]) > 0
    assert min(taken["down-with-driver", figures.OURS]) > 0
    assert len(taken["clusters-demand", figures.OURS]) == 2
    assert taken["restart-changes", figures.OURS] == [0]
    assert "not measured  install / KubeRay's" in done.stdout
    assert "0 → 10 workers (stand-ins)" in plot.read_text()
