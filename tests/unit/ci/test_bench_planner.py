import sys

from support.release import ROOT
from support.shell import run


def test_a_tiny_run_plans_beside_ray_at_no_higher_cost():
    command = [sys.executable, "-m", "rayhelm_ci.bench", "planner", "--tiny", "--repeats=1"]
    rows = [line.split(" | ") for line in run(*command, cwd=ROOT / "ci").stdout.splitlines()]
    (one_shape,) = (row for row in rows if len(row) == 6 and "8 workers" in row[0])
    assert one_shape[4:] == ["496.0", "496.0 |"]
    assert any("30 shapes" in row[0] for row in rows)
