"""Picks the files of a folder that a job or a service gets."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from pathspec import GitIgnoreSpec

from rayhelm.errors import InvalidInput
from rayhelm.jobs.package import Package
from rayhelm.validation.rules.files import ELSEWHERE, MOST_FILE_BYTES

_IGNORE_FILES = (".gitignore", ".rayignore")
# As in Ray's own client. A line such as `!venv/` brings one back.
_USUALLY_LEFT_OUT = GitIgnoreSpec.from_lines([".git", ".venv/", "venv/", "__pycache__/"])
_IGNORE = "Name what is not needed in .gitignore or .rayignore. Otherwise, do without `files`."

Rules = list[tuple[Path, GitIgnoreSpec]]


@dataclass
class Folder:
    root: Path
    entries: dict[str, Path] = field(default_factory=dict)
    """By their names in the package. That of an empty folder ends in a slash."""
    excludes: GitIgnoreSpec = field(default_factory=lambda: GitIgnoreSpec([]))
    """A runtime environment's, which no file's rule undoes."""
    left_out: list[str] = field(default_factory=list)
    """What no rule ignores and yet cannot go up, each with the reason."""

    @property
    def file_count(self) -> int:
        return sum(not name.endswith("/") for name in self.entries)

    def name_of(self, path: Path) -> str | None:
        """What the job knows a file or a folder as, if it gets it."""
        name = Path(os.path.relpath(path.parent.resolve() / path.name, self.root)).as_posix()
        is_folder = name == "." or any(each.startswith(f"{name}/") for each in self.entries)
        return name if is_folder or name in self.entries else None

    def pack(self) -> Package:
        with _reading():
            return Package.of(self.entries)

    def texts(self) -> dict[str, str]:
        """As `files` in the values, which hold neither an empty folder nor a file's mode."""
        paths = {name: path for name, path in self.entries.items() if not name.endswith("/")}
        with _reading():
            sizes = {name: path.stat().st_size for name, path in paths.items()}
            if (total := sum(sizes.values())) > MOST_FILE_BYTES:
                raise InvalidInput(
                    f"The files come to {total:,} bytes, and values have room for "
                    f"{MOST_FILE_BYTES:,}. The largest is {max(sizes, key=sizes.__getitem__)}. "
                    f"{_IGNORE} {ELSEWHERE}"
                )
            return {name: _text_of(name, path) for name, path in paths.items()}


def scan(path: Path, excludes: Sequence[str] = ()) -> Folder:
    """Without what git would ignore, by the rules of the folder and of its repository above it."""
    root = path.resolve()
    top = next((each for each in (root, *root.parents) if (each / ".git").exists()), root)
    above = [each for each in reversed(root.parents) if each.is_relative_to(top)]
    try:
        folder = Folder(root, excludes=GitIgnoreSpec.from_lines(excludes))
    except ValueError as error:
        raise InvalidInput(f"excludes: {error}. Correct that entry.") from error
    with _reading():
        rules = [(root, _USUALLY_LEFT_OUT), *(rule for each in above for rule in _rules_in(each))]
        _walk(folder, root, rules, {root})
    if not folder.file_count:
        raise InvalidInput(f"The folder {path} has no file that is not ignored.")
    return folder


def _text_of(name: str, path: Path) -> str:
    name.encode()  # A name that is no UTF-8 raises here.
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        cause = f"{name} is not text in UTF-8, and values hold nothing else."
        raise InvalidInput(f"{cause} {_IGNORE} {ELSEWHERE}") from error


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"Cannot read {error.filename}: {error.strerror}.") from error
    except UnicodeEncodeError as error:
        raise InvalidInput(f"Rename {error.object!r}, which is not UTF-8.") from error


def _walk(folder: Folder, here: Path, inherited: Rules, entered: set[Path]) -> None:
    rules = [*inherited, *_rules_in(here)]
    for path in sorted(here.iterdir()):
        if _is_ignored(path, [*rules, (folder.root, folder.excludes)]):
            continue
        name = path.relative_to(folder.root).as_posix()
        if why := _why_left_out(path, name, entered):
            folder.left_out.append(f"{name}, {why}")
        elif path.is_file():
            folder.entries[name] = path
        else:
            before = len(folder.entries)
            _walk(folder, path, rules, entered | {path.resolve()})
            if len(folder.entries) == before:
                folder.entries[f"{name}/"] = path


def _why_left_out(path: Path, name: str, entered: set[Path]) -> str | None:
    if path.is_symlink() and not path.exists():
        return f"a broken link to {path.readlink()}"
    if "\\" in name or PureWindowsPath(name).drive:
        return "whose name Ray takes for a Windows path, and would not unpack"
    if path.is_dir():
        return "a link to a folder that holds it" if path.resolve() in entered else None
    return None if path.is_file() else "which is neither a file nor a folder"


def _rules_in(folder: Path) -> Rules:
    rules = []
    for path in filter(Path.is_file, (folder / name for name in _IGNORE_FILES)):
        lines = os.fsdecode(path.read_bytes()).removeprefix("\ufeff").splitlines()
        try:
            rules.append((folder, GitIgnoreSpec.from_lines(lines)))
        except ValueError as error:
            raise InvalidInput(f"{path}: {error}. Correct that line.") from error
    return rules


def _is_ignored(path: Path, rules: Rules) -> bool:
    """The innermost file that has a word on the path decides."""
    slash = "/" if path.is_dir() else ""
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + slash).include
        if verdict is not None:
            return verdict
    return False
