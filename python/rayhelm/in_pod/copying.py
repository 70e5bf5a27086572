"""Both ends of `rayhelm cp`. A pod is given this text as its program.

An archive calls what is copied `.`, so its receiver alone decides where that goes.
"""

from __future__ import annotations

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from typing import IO, Callable

PIECE_BYTES = 2**18
_DRAFTS = ".rayhelm-"


def pack(source: Path, stream: IO[bytes], say: Callable[[str], object]) -> None:
    """Links within a folder stay links. If `source` itself is one, it is followed."""
    source = source.resolve(strict=True)
    with tarfile.open(fileobj=stream, mode="w|", bufsize=PIECE_BYTES) as archive:

        def kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
            if entry.islnk():  # A second hard link becomes a file of its own.
                entry.type, entry.linkname = tarfile.REGTYPE, ""
                entry.size = (source / entry.name).stat().st_size
            if entry.isfile() or entry.isdir() or entry.issym():
                return entry
            say(f"Left out {entry.name}, which is no file.")
            return None

        archive.add(str(source), ".", filter=kept)


def unpack(stream: IO[bytes], destination: Path, say: Callable[[str], object]) -> None:
    """A file appears whole or not at all, and nothing is written outside the destination."""
    root, links = destination.resolve(), []
    with tarfile.open(fileobj=stream, mode="r|", bufsize=PIECE_BYTES) as archive:
        for entry in archive:
            path = root / PurePosixPath(entry.name)
            if not _is_within(path, root, follow=entry.isdir()):
                say(f"Left out {entry.name}, which would lie outside {destination}.")
            elif entry.isdir():
                path.mkdir(exist_ok=True)
            elif entry.issym():
                links.append((path, entry))
            elif entry.isfile():
                _write(archive, entry, path)
    # Last, so that no file is written through one of them.
    for path, entry in links:
        if path != root and _is_within(path, root, follow=False) and not _is_folder(path):
            path.unlink(missing_ok=True)
            path.symlink_to(entry.linkname)
        else:
            say(f"Left out the link {entry.name}, whose place is taken.")


def place_for(name: str, destination: str) -> Path:
    """As for `cp -r`: inside a folder that exists, and otherwise under the given name."""
    path = Path(destination).expanduser()
    if destination.endswith("/"):
        path.mkdir(parents=True, exist_ok=True)
    return path / name if path.is_dir() else path


def described(error: OSError, path: str) -> str:
    named = error.filename2 or error.filename or path
    # The name of a draft would mean nothing to the user.
    return f"{str(named).partition('/' + _DRAFTS)[0]}: {error.strerror or error}."


def _is_within(path: Path, root: Path, follow: bool) -> bool:
    real = path.resolve() if follow or path.name == ".." else path.parent.resolve() / path.name
    return real == root or root in real.parents


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _write(archive: tarfile.TarFile, entry: tarfile.TarInfo, path: Path) -> None:
    reader = archive.extractfile(entry)
    assert reader
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_DRAFTS) as scratch:
        draft = Path(scratch, "draft")
        with draft.open("wb") as writer:
            shutil.copyfileobj(reader, writer, PIECE_BYTES)
        draft.chmod(entry.mode & 0o777 | 0o600)
        os.utime(draft, (entry.mtime, entry.mtime))
        draft.replace(path)


def _tell(note: str) -> None:
    print(note, file=sys.stderr, flush=True)


def main(direction: str, path: str, name: str = "") -> None:
    """A runtime may never report the end of a command that leaves much input unread.

    So a receiver says when it is ready, and a failure, in a line of output.
    """
    try:
        if direction == "out":
            pack(Path(path).expanduser(), sys.stdout.buffer, _tell)
        else:
            print(flush=True)
            unpack(sys.stdin.buffer, place_for(name, path), _tell)
    except OSError as error:
        if direction == "in":
            print(described(error, path), flush=True)
        sys.exit(described(error, path))


if __name__ == "__main__":
    main(*sys.argv[1:])
