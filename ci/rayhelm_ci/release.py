"""Builds the last commit's wheel and chart package into dist/VERSION/, with their checksums."""

import argparse
import hashlib
import re
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import yaml

from rayhelm_ci import tools
from rayhelm_ci.common import ROOT, ScriptError, run, script, step

CHART = "charts/rayhelm"
# Where a page names the version: in an image's tag, a chart's address or a dependency.
_IN_DOCS = re.compile(r"(?:/rayhelm:|/rayhelm --version |name: rayhelm, version: )(\d[\w.+-]*)")


def require_clean(tree: Path) -> None:
    if changes := run("git", "status", "--porcelain", "--untracked-files=all", cwd=tree):
        raise ScriptError(f"A release is made of a commit. Commit or remove:\n{changes.rstrip()}")


def agreed_version(tree: Path) -> str:
    version = str(tomllib.loads((tree / "pyproject.toml").read_text())["project"]["version"])
    chart = yaml.safe_load((tree / CHART / "Chart.yaml").read_text())
    headings = re.findall(r"^## (\d\S*)", (tree / "CHANGELOG.md").read_text(), re.MULTILINE)
    stated = [
        *((f"{CHART}/Chart.yaml: {key}", chart.get(key)) for key in ("version", "appVersion")),
        ("CHANGELOG.md: the newest version", next(iter(headings), None)),
        *(
            (f"docs/{page.name}: an example's version", found)
            for page in sorted((tree / "docs").glob("*.md"))
            for found in _IN_DOCS.findall(page.read_text())
        ),
    ]
    if others := [f"  {place} is {found}" for place, found in stated if found != version]:
        title = f"pyproject.toml has version {version}. Make these agree with it:"
        raise ScriptError("\n".join([title, *dict.fromkeys(others)]))
    return version


def require_generated(tree: Path) -> None:
    step("Checking the generated files")
    run(tree / "ci/generate", "--check")


def build(tree: Path, folder: Path) -> None:
    """Builds from an export, so that no file that git ignores gets into a package."""
    step("Building the wheel and the chart")
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as export:
        run("git", "checkout-index", "--all", f"--prefix={export}/", cwd=tree)
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=export)
        run("helm", "package", CHART, "--destination", folder, cwd=export)
    sums = [
        f"{hashlib.sha256(package.read_bytes()).hexdigest()}  {package.name}\n"
        for package in sorted(folder.iterdir())
    ]
    (folder / "SHA256SUMS").write_text("".join(sums))


def push(package: Path, version: str, registry: str, flags: list[str]) -> None:
    chart = f"{registry.rstrip('/')}/rayhelm"
    step(f"Pushing {chart}:{version}")
    try:
        run("helm", "show", "chart", chart, "--version", version, *flags)
    except ScriptError:
        run("helm", "push", package, registry.rstrip("/"), *flags)
    else:
        # Helm would replace it, and users would get other code under the version that they pinned.
        raise ScriptError(f"{chart} already has version {version}. Raise the version.")


def _registry(text: str) -> str:
    if not re.fullmatch(r"oci://[^/\s]\S*", text):
        raise argparse.ArgumentTypeError(f"{text} is not like oci://registry.example/charts")
    return text


def main(argv: list[str] | None = None, tree: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(prog="ci/release", description=__doc__)
    add = parser.add_argument
    add("--push", type=_registry, metavar="oci://HOST/PATH", help="also push the chart there")
    add("--plain-http", action="store_true", help="for a registry without TLS")
    args = parser.parse_args(argv)

    require_clean(tree)
    version = agreed_version(tree)
    require_generated(tree)
    if "\n## Unreleased" in (tree / "CHANGELOG.md").read_text():
        print(f"warning: CHANGELOG.md has unreleased changes beyond {version}.", file=sys.stderr)
    tools.ensure("helm")
    folder = tree / "dist" / version
    build(tree, folder)
    print(*sorted(folder.iterdir()), sep="\n")
    if args.push:
        flags = ["--plain-http"] if args.plain_http else []
        push(folder / f"rayhelm-{version}.tgz", version, args.push, flags)
    return 0


if __name__ == "__main__":
    script(main)
