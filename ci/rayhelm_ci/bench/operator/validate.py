"""The time of a whole `rayhelm validate` process."""

import sys
import time

from rayhelm_ci.bench.operator.lab import Lab, in_turn
from rayhelm_ci.common import ROOT, run

_FILE = ROOT / "values-examples" / "scale-from-zero.yaml"
_COMMANDS = {
    "rayhelm": ["-m", "rayhelm", "validate", str(_FILE)],
    # Pydantic loads lazily, so the names that we use are asked for.
    "floor": ["-c", "import yaml; from pydantic import BaseModel, Field"],
}


def validate(lab: Lab) -> None:
    """`rayhelm validate` on a small file, beside a process that only imports its libraries."""
    for arguments in _COMMANDS.values():
        run(sys.executable, *arguments)
    for repeat in range(3 * lab.sizes.repeats):
        for who, arguments in in_turn(list(_COMMANDS.items()), repeat):
            began = time.monotonic()
            run(sys.executable, *arguments)
            lab.record("validate", who, time.monotonic() - began)
