"""The released versions' files, from git history. Later versions must upgrade from each."""

import tempfile
from pathlib import Path

from rayhelm_ci.common import ROOT, ScriptError, run

COMMITS = {
    "0.1.0": "9cb43480264f5ad9e59ae0b4947b59de215160fd",
    "0.2.0": "60d48e82908dbe0213c3037408e0d6fc814a376c",
}


def unpack(chart: str, folder: Path) -> Path:
    """Writes its whole tree into a new folder under `folder`, and returns that."""
    tree = folder / "released"
    tree.mkdir()
    with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
        try:
            run("git", "archive", "--output", archive.name, COMMITS[chart], cwd=ROOT)
        except ScriptError as error:
            fix = "This needs a clone with its history. In a shallow one: git fetch --unshallow"
            raise ScriptError(f"{error}\n{fix}") from None
        run("tar", "--extract", "--file", archive.name, "--directory", tree)
    return tree
