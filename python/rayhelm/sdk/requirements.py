"""Turns `--pip` arguments into lines for Ray, whose nodes cannot open this machine's files."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rayhelm.api.packages import requirement_lines
from rayhelm.errors import InvalidInput
from rayhelm.jobs.package import ON_A_NODE
from rayhelm.sdk.working_dir import Folder

_FILE_SUFFIXES = (".txt", ".in", ".lock", ".pip")
_ARCHIVE_SUFFIXES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_PATH_OPTION = re.compile(
    r"(?P<flag>-[rcef]|--(requirement|constraint|editable|find-links))[\s=]*(?P<value>\S.*)"
)
# A path ends where extras, a marker or a hash begin.
_PATH = re.compile(r"(?P<path>.*?)(?P<rest>\[.*|\s*;.*|\s+--.*|)")
# A URL, or a variable that pip fills in on the node.
_NOT_LOCAL = re.compile(r"[:$]|@\s")


def pip_lines(arguments: Sequence[str], folder: Folder | None, place: str = "--pip") -> list[str]:
    """Requirements files are read here. Other local paths must go up with the working directory."""
    reader = _Reader(folder)
    bases = [Path(), *([folder.root] if folder else [])]
    lines = (f"-r {each}" if _names_a_file(each) else each.strip() for each in arguments)
    return [each for line in lines for each in reader.resolve(line, place, bases)]


class _Reader:
    def __init__(self, folder: Folder | None) -> None:
        self._folder = folder
        self._seen: set[Path] = set()

    def resolve(self, line: str, place: str, bases: list[Path]) -> Iterator[str]:
        """The paths of its options are relative to the first of `bases` that has them."""
        option = _PATH_OPTION.fullmatch(line)
        flag, value = (option["flag"], option["value"]) if option else ("", line)
        if flag in ("-r", "--requirement"):
            yield from self._include(value.strip("\"'"), place, bases)
            return
        parts = _PATH.fullmatch(value.strip("\"'") if flag else value)
        if not parts or _NOT_LOCAL.search(parts["path"]) or not (flag or _is_path(parts["path"])):
            yield line
            return
        # As for pip, a package's path does not start at the file that names it.
        is_package = flag in ("", "-e", "--editable")
        path = self._on_a_node(parts["path"], place, [] if is_package else bases) + parts["rest"]
        yield f"{flag} {shlex.quote(path)}" if flag else path

    def _include(self, name: str, place: str, bases: list[Path]) -> Iterator[str]:
        path = next((base / name for base in bases if (base / name).exists()), bases[0] / name)
        # The image may have a file that this machine lacks.
        if not path.exists() and (_NOT_LOCAL.search(name) or name.startswith("/")):
            yield f"-r {shlex.quote(name) if ' ' in name else name}"
        elif path.resolve() not in self._seen:
            self._seen.add(path.resolve())
            for number, line in _lines_of(path, place):
                yield from self.resolve(line, f"{path}:{number}", [path.parent])

    def _on_a_node(self, path: str, place: str, bases: list[Path]) -> str:
        if folder := self._folder:
            for base in (*bases, Path(), folder.root):
                if name := folder.name_of(base / path):
                    return f"{ON_A_NODE}/{name}"
        if path.startswith("/"):
            return path
        raise InvalidInput(
            f"{place}: {path} is a path on this machine, and the job does not get it. Give a "
            "--working-dir that holds it, and see that no .gitignore or .rayignore names it."
        )


def _names_a_file(argument: str) -> bool:
    if argument.startswith("-") or _NOT_LOCAL.search(argument):
        return False
    is_other_file = "/" in argument and Path(argument).is_file()
    return argument.endswith(_FILE_SUFFIXES) or (
        is_other_file and not argument.endswith(_ARCHIVE_SUFFIXES)
    )


def _is_path(text: str) -> bool:
    is_like_one = text.startswith(".") or "/" in text or text.endswith(_ARCHIVE_SUFFIXES)
    return is_like_one and not text.startswith("-")


def _lines_of(path: Path, place: str) -> Iterator[tuple[int, str]]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"{place}: cannot read {path}: {error.strerror}.") from error
    # PowerShell's `pip freeze >` writes UTF-16. A comment may be in any encoding.
    text = data.decode(json.detect_encoding(data), errors="replace")
    for number, line in requirement_lines(text):
        if "\ufffd" in line:
            raise InvalidInput(f"{path}:{number}: this line is not UTF-8. Save the file as UTF-8.")
        yield number, line
