"""Installs programs from conda-forge, with nothing but Python."""

import asyncio
from collections.abc import Sequence
from pathlib import Path


def install(specs: Sequence[str], folder: Path, runs_from: str | None = None) -> None:
    """Installs into `folder`. `runs_from` is the path that the folder will have in an image."""
    import rattler  # Slow to import, and most runs install nothing.

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(
            records, folder, show_progress=False, alternative_target_prefix=runs_from
        )

    asyncio.run(solve_and_install())
