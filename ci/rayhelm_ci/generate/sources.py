"""Which of our files a program needs, and their text without what only people read."""

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import resolve_name
from pathlib import Path

from rayhelm.manifests.stripping import without_types

# For people, type checkers and compilers, or left by Python and git.
_NOT_DATA = {".py", ".pyc", ".pyi", ".proto", ".typed", ".md", ".orig", ".rej"}


class Sources:
    """The packages in some folders, as `sys.path` would find them."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._files = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for folder in folders
            for path in sorted(folder.rglob("[!.]*"))
            if path.is_file() and path.parent.name != "__pycache__"
        }

    def runnable(self, package: str) -> list[str]:
        """The modules within a package that `python -m` can run."""
        return [
            name.removesuffix(".py").replace("/", ".")
            for name, content in self._files.items()
            if name.startswith(package.replace(".", "/") + "/") and name.endswith(".py")
            if name.endswith("/__main__.py") or b'__name__ == "__main__"' in content
        ]

    def needed_by(self, modules: Iterable[str]) -> dict[str, bytes]:
        """Those modules, all that they import, and the data files of their packages."""
        found: dict[str, bytes] = {}
        waiting = list(modules)
        while waiting:
            module = waiting.pop()
            stem = module.replace(".", "/")
            for name in {f"{stem}.py", f"{stem}/__init__.py"} & self._files.keys() - found.keys():
                text = self._files[name].decode()
                found[name] = without_types(text).encode()
                package = Path(name).parent.as_posix().replace("/", ".")
                waiting += [module.rpartition(".")[0], *_imports(text, package)]
        for name, content in self._files.items():
            if Path(name).suffix not in _NOT_DATA and self._package_of(name) in found:
                found[name] = content
        return dict(sorted(found.items()))

    def _package_of(self, name: str) -> str | None:
        above = ((folder / "__init__.py").as_posix() for folder in Path(name).parents)
        return next((each for each in above if each in self._files), None)


@functools.cache
def _tree(text: str) -> ast.Module:
    return ast.parse(text)


def _imports(text: str, package: str) -> Iterator[str]:
    """Every name that may be a module, wherever in the file it is imported."""
    for node in ast.walk(_tree(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)
