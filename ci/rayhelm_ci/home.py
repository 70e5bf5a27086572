"""The last layer of a stand-in Ray image: a home as closed as the official image's."""

import shutil
from pathlib import Path

from rayhelm_ci import layers
from rayhelm_ci.common import CI, run

PROFILES = [CI / "images/bashrc", CI / "images/profile"]
RECIPE = [Path(__file__), *PROFILES]


def layer(prefix: layers.Prefix, conda_init: str = "") -> layers.Layer:
    """It must come last of those under the home, since the top layer decides a folder's mode."""

    def build(folder: Path) -> None:
        name = prefix.owned_folder.lstrip("/")
        home = folder / "root" / name
        home.mkdir(parents=True)
        home.chmod(0o750)
        for profile in PROFILES:
            shutil.copyfile(profile, home / f".{profile.name}").chmod(0o644)
        with (home / ".bashrc").open("a") as bashrc:
            bashrc.write(f"{conda_init}\nexport PATH=$HOME/anaconda3/bin:$PATH\n")
        run(
            *("tar", "--create", "--file", folder / "layer.tar", "--numeric-owner"),
            *(f"--owner={prefix.uid}", f"--group={prefix.gid}"),
            *("--directory", folder / "root", name),
        )

    return layers.cached("home", [repr(prefix), conda_init, *RECIPE], build)
