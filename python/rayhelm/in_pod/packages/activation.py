"""Makes the image's Python find a folder of packages before its own.

Not through PYTHONPATH: a run may replace that, and it would hide the run's own packages.
"""

from __future__ import annotations

import os
import shlex
import site
import sysconfig
from pathlib import Path

from rayhelm.in_pod.packages.installer import InstallError
from rayhelm.in_pod.packages.inventory import site_folders

_HOOK = """import site, sys
ours, images = {!r}, {!r}
place = min((n for n, each in enumerate(sys.path) if each in images), default=len(sys.path))
sys.path[place:place] = ours
for each in ours:
    site.addsitedir(each)
"""


def activate(prefix: Path, profile: Path) -> None:
    """`profile` gets what each command's shell must do."""
    lines = [f"export PATH={shlex.quote(str(prefix / 'bin'))}:$PATH"]
    folders = [str(each) for each in prefix.glob("lib/*/site-packages")]
    home = Path(sysconfig.get_path("purelib"))
    if not os.access(home, os.W_OK):
        if not site.ENABLE_USER_SITE:
            raise InstallError(
                f"This user cannot write to {home}, and that Python has no user folder. Make it "
                "writable, or create that virtual environment with --system-site-packages."
            )
        base = str(profile.with_name("user"))
        home = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": base}))
        home.mkdir(parents=True, exist_ok=True)
        lines.append(f"export PYTHONUSERBASE={shlex.quote(base)}")
        folders += [each for each in site_folders() if each == site.USER_SITE]
    (home / "_rayhelm_packages.py").write_text(_HOOK.format(folders, site_folders()))
    (home / "_rayhelm_packages.pth").write_text("import _rayhelm_packages\n")
    profile.write_text("".join(f"{line}\n" for line in lines))
