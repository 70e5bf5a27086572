"""Runs the checks and the tests, from the quickest layer to the slowest."""

import argparse
import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rayhelm_ci import cluster, image, tools
from rayhelm_ci.common import ROOT, ScriptError, script, step, tool_environment

LAYERS = ["static", "unit", "simulation", "chart", "api", "e2e", "nodes"]
# It needs programs that the user supplies, so it runs only when it is named.
GITOPS = "gitops"
CHART = "charts/rayhelm"
NO_TESTS_CHOSEN = 5  # pytest's exit code


@dataclass(frozen=True)
class Check:
    title: str
    command: Sequence[str | Path]
    may_be_empty: bool = False


def static() -> Iterator[Check]:
    tools.ensure("helm")
    yield Check("ruff check", ["ruff", "check"])
    yield Check("ruff format", ["ruff", "format", "--check"])
    for platform in ("linux", "darwin"):
        mypy = ["mypy", f"--platform={platform}", f"--cache-dir=.mypy_cache/{platform}"]
        yield Check(f"mypy for {platform}", [*mypy, "python", "hooks", "ci/rayhelm_ci"])
    yield Check("import layers", ["lint-imports", "--no-logo"])
    yield Check("generated files", ["ci/generate", "--check"])


def unit(pytest: list[str]) -> Iterator[Check]:
    tools.ensure("helm", "helm3", "kubectl", "zsh", "fish")
    yield Check("unit tests", [*pytest, "--numprocesses=2", "tests/unit"])


def chart(pytest: list[str]) -> Iterator[Check]:
    tools.ensure("helm", "helm3", "kubectl")
    _try_tool("promtool")
    _try_tool("docker-registry")
    for helm in ("helm", "helm3"):
        yield Check(f"{helm} lint", [helm, "lint", "--strict", CHART])
    if _try_tool("helm-unittest"):
        yield Check("helm-unittest", ["helm-unittest", "--strict", CHART])
    yield Check("chart tests", [*pytest, "--numprocesses=2", "tests/chart"])


def on_cluster(layer: str, pytest: list[str]) -> Iterator[Check]:
    tools.ensure("helm3")
    _try_tool("chromium")
    # Built here, because the tests run where no registry can be reached.
    for name in image.IMAGES:
        image.ensure(name)
    command = cluster.inside([*pytest, f"tests/{layer}"])
    # These tests mostly wait, so two files at a time take about half as long.
    in_pairs = ["--numprocesses=2", "--dist=loadfile", "-m", "not alone"]
    yield Check(f"{layer} tests", [*command, *in_pairs])
    yield Check(f"{layer} tests that run alone", [*command, "-m", "alone"], may_be_empty=True)


def on_several_nodes(pytest: list[str]) -> Iterator[Check]:
    """One at a time, since each has nodes die. Only the long ones have clients, on a fourth."""
    is_long = "--long" in pytest
    try:
        with cluster.borrowed(nodes=3 + is_long):
            for name in ("ray", "ray-old", "redis") if is_long else ("ray",):
                image.ensure(name)
            yield Check("tests on several nodes", cluster.inside([*pytest, "tests/nodes"]))
    except cluster.TooFewNodesError as error:
        _do_without("several nodes", error)


def under_gitops(pytest: list[str]) -> Iterator[Check]:
    tools.ensure("redis")
    with cluster.borrowed():
        for name in ("ray", "ray-next"):
            image.ensure(name)
        yield Check("tests under Flux and Argo CD", cluster.inside([*pytest, "tests/gitops"]))


def _try_tool(name: str) -> bool:
    try:
        tools.ensure(name)
    except ScriptError as error:
        _do_without(name, error)
        return False
    return True


def _do_without(what: str, error: ScriptError) -> None:
    if os.environ.get("CI") == "true":
        raise error
    print(f"warning: what needs {what} is not run. {error}", file=sys.stderr)


def _checks(layers: list[str], pytest: list[str]) -> Generator[Check, None, None]:
    if "static" in layers:
        yield from static()
    if "unit" in layers:
        yield from unit(pytest)
    if "simulation" in layers:
        yield Check("simulation", [*pytest, "--numprocesses=2", "tests/simulation"])
    if "chart" in layers:
        yield from chart(pytest)
    if on_one_node := [layer for layer in ("api", "e2e") if layer in layers]:
        with cluster.borrowed():
            for layer in on_one_node:
                yield from on_cluster(layer, pytest)
    if "nodes" in layers:
        yield from on_several_nodes(pytest)
    if GITOPS in layers:
        yield from under_gitops(pytest)


def _arguments() -> tuple[list[str], list[str]]:
    parser = argparse.ArgumentParser(
        prog="ci/test", description=__doc__, usage="ci/test [LAYER ...] [-- PYTEST_ARGUMENT ...]"
    )
    known = ", ".join([*LAYERS, GITOPS])
    parser.add_argument("layers", nargs="*", metavar="LAYER", help=f"of {known}")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    layers = parser.parse_args(words[:split]).layers or LAYERS
    if unknown := set(layers) - {*LAYERS, GITOPS}:
        parser.error(f"no layer {', '.join(sorted(unknown))}; choose from {known}")
    return layers, words[split + 1 :]


def main() -> int:
    layers, extra = _arguments()
    pytest = ["pytest", "--quiet", "--durations=5", "-rfEs", *extra]
    rows, failed = [], False
    # Closed, so that an interrupt still stops the cluster that it has started.
    with contextlib.closing(_checks(layers, pytest)) as checks:
        for check in checks:
            step(check.title)
            started = time.monotonic()
            code = subprocess.run(check.command, cwd=ROOT, env=tool_environment()).returncode
            if code == NO_TESTS_CHOSEN and (check.may_be_empty or extra):
                continue
            failed |= code != 0
            seconds = time.monotonic() - started
            rows.append(f"{'FAILED' if code else 'ok':7}{seconds:5.0f} s  {check.title}")
    print("", *rows or ["No test matches."], sep="\n")
    return int(failed or not rows)


if __name__ == "__main__":
    script(main)
