"""A build is a folder of installed packages that can travel, as a stream of tar."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# The seal travels last and is removed first, so whoever receives it has all the files.
_FILES, _SEAL = "files", "whole"
_LARGE_RECORDS = ("-b", "256")


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, folder / _FILES

    @classmethod
    def new_in(cls, parent: Path) -> Build:
        (folder := parent / f"rayhelm-build-{os.urandom(8).hex()}").mkdir(parents=True)
        return cls(folder)

    @classmethod
    def snapshot_of(cls, files: Path) -> Build:
        """Of hard links, so it takes no room, and stays whole if pip changes the original."""
        build = cls.new_in(files.parent)
        if subprocess.run(["cp", "-al", files, build.files], stderr=subprocess.DEVNULL).returncode:
            shutil.rmtree(build.files, ignore_errors=True)
            shutil.copytree(files, build.files, symlinks=True)
        (build.folder / _SEAL).touch()
        return build

    def packing(self, into: int) -> subprocess.Popen[bytes]:
        words = ["tar", "-cf", "-", *_LARGE_RECORDS, "-C", str(self.folder), _FILES, _SEAL]
        return subprocess.Popen(words, stdout=into, stderr=subprocess.DEVNULL)

    @contextmanager
    def unpacking(self, source: int) -> Iterator[Any]:
        """Yields tar's input, if `source` is a new pipe. Leaves nothing unless all has arrived."""
        words = ["tar", "-xBf", "-", *_LARGE_RECORDS, "--no-same-owner", "-C", str(self.folder)]
        try:
            with subprocess.Popen(words, stdin=source, stderr=subprocess.PIPE) as tar:
                with suppress(BrokenPipeError):
                    yield tar.stdin
                errors = os.fsdecode(tar.communicate()[1]).splitlines()
            # Another machine's clock may be ahead of ours.
            errors = [line for line in errors if "in the future" not in line]
            if errors or not (self.folder / _SEAL).exists():
                raise OSError(errors[0] if errors else "the build did not arrive whole")
        except BaseException:
            self.discard()
            raise

    def unpack(self, source: int) -> Build:
        with self.unpacking(source):
            return self

    def move_files_to(self, target: Path) -> None:
        try:
            self.files.rename(target)
        finally:
            self.discard()

    def discard(self) -> None:
        (self.folder / _SEAL).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
