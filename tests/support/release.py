"""The real chart, at a size that fits a two-core machine."""

import copy
import functools
from pathlib import Path

import yaml

from rayhelm_ci.generate.code import current_chart
from support.images import image
from support.shell import TIMEOUT, run

ROOT = Path(__file__).resolve().parents[2]
SOURCE_CHART = ROOT / "charts" / "rayhelm"
# The committed archives may be older than the code under test.
CHART = current_chart()
CASES = ROOT / "tests" / "cases"


def small_values():
    """Local images, and CPU requests so small that many pods fit. Ray rounds them up to 1."""
    return {
        "image": image("ray"),
        "operator": {"baseImage": image("ray"), "resources": {"requests": {"cpu": "20m"}}},
        "podDefaults": {"resources": {"requests": {"cpu": "20m"}}},
        # Tests look at a worker after its driver has left.
        "idleTimeoutMinutes": 5,
    }


def merged(base, override):
    """Merges as Helm merges values files: maps by key, and anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return copy.deepcopy(override)
    return base | {key: merged(base.get(key), value) for key, value in override.items()}


class Release:
    """Values are dicts or paths, each merged over the last, and the first over `small_values`.

    `install`, `upgrade` and `uninstall` return the finished Helm process.
    """

    def __init__(self, namespace, name, helm="helm", chart=CHART):
        self.namespace, self.name, self.program, self.chart = namespace, name, helm, chart
        self.values = {}

    @property
    def cluster(self):
        """The cluster that is named after the release."""
        return self.namespace.cluster(self.name)

    def helm(self, *arguments, **options):
        return run(self.program, "--namespace", self.namespace.name, *arguments, **options)

    def install(self, *values, flags=(), check=True):
        return self._apply("install", [small_values(), *values], flags, check)

    def upgrade(self, *values, flags=(), check=True):
        """Changes only what `values` names; None unsets a key."""
        return self._apply("upgrade", [self.values, *values], flags, check)

    def uninstall(self, flags=(), check=True):
        return self.helm("uninstall", self.name, f"--timeout={TIMEOUT}s", *flags, check=check)

    def _apply(self, action, layers, flags, check):
        loaded = [yaml.safe_load(x.read_text()) if isinstance(x, Path) else x for x in layers]
        values = functools.reduce(merged, loaded)
        done = self.helm(
            *(action, self.name, self.chart, "--values=-", f"--timeout={TIMEOUT}s", *flags),
            input=yaml.safe_dump(values),
            check=check,
        )
        if done.returncode == 0:
            self.values = values
        return done
